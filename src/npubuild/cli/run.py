"""`npubuild TASK`."""

from npubuild.cli.arguments import Call
from npubuild.errors import Problem
from npubuild.session.options import DEFAULT_STEPS_AT_ONCE
from npubuild.session.run import bring_up_to_date

MAX_STEPS_AT_ONCE = 64


def main(call: Call) -> int:
    given = call.options
    at_once = given.process or str(DEFAULT_STEPS_AT_ONCE)
    if not at_once.isdecimal():
        raise Problem(f"-n cannot be '{at_once}'", fix="Give the number of steps that may run at once.")
    if given.verbosity not in (None, "0", "1", "2"):
        raise Problem(f"-v cannot be '{given.verbosity}'", fix="Give 0, 1 or 2.")
    options = call.run_options()._replace(
        steps_at_once=min(int(at_once), MAX_STEPS_AT_ONCE) or 1,  # to doit, 0 means one after the other
        always=given.always_execute,
        keep_going=getattr(given, "continue"),
        show_output=given.verbosity == "2",
    )
    project = call.open_project()
    return bring_up_to_date(project, project.targets(call.names), options)
