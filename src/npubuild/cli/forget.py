"""`npubuild forget STEP`."""

from npubuild.cli.arguments import Call
from npubuild.engine.forget import forget
from npubuild.engine.records import Records
from npubuild.engine.workspace_lock import workspace_lock
from npubuild.report.text import say


def main(call: Call) -> None:
    if not call.names:
        raise call.usage()
    project = call.open_project()
    steps = project.plan.expand_all(project.targets(call.names))
    with workspace_lock(project.workspace):
        forgotten = forget(project.plan, Records(project.workspace), steps)
    say("These will run again:", *(f"  {name}" for name in forgotten))
