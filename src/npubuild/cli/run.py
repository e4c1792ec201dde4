"""`npubuild TASK`."""

from collections.abc import Callable

from npubuild.cli.arguments import Call
from npubuild.errors import Problem
from npubuild.report import text
from npubuild.session.options import DEFAULT_STEPS_AT_ONCE
from npubuild.session.project import Project
from npubuild.session.run import bring_up_to_date, outliving_the_terminal

MAX_STEPS_AT_ONCE = 64
_WORDS = {0: "done", 130: "stopped"}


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
    return for_each_variant(call, lambda project: bring_up_to_date(project, project.targets(call.names), options))


def for_each_variant(call: Call, action: Callable[[Project], int]) -> int:
    """Once, unless an argument such as python=3.10,3.11 asks for several builds."""
    request = call.request()
    if not any("," in call.settings.get(name, "") for name in request.domain.variant_settings):
        return action(call.open_project())
    from npubuild.session import variants  # most runs start faster without it

    wanted = variants.variants_in(call.settings, request.domain.variant_settings)
    if not wanted:
        return action(call.open_project())
    with outliving_the_terminal():
        outcomes = list(variants.build_each(request, wanted, call.names, action, text.say))
    rows = []
    for each in outcomes:
        word = _WORDS.get(each.status, "FAILED")
        detail = each.failure or " ".join(map(text.near, each.products))
        rows.append((word, variants.describe(each.variant), text.duration(each.seconds), detail))
    rows += [("not begun", variants.describe(variant), "", "") for variant in wanted[len(outcomes) :]]
    text.show(f"\n{text.table(rows)}")
    return max(each.status for each in outcomes)
