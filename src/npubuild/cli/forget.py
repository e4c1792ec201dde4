"""`npubuild forget STEP`."""

from npubuild.cli.call import Call
from npubuild.cli.project import Project
from npubuild.engine.forget import forget
from npubuild.engine.hold import hold
from npubuild.engine.records import Records


def main(call: Call) -> None:
    if not call.names:
        raise call.usage()
    project = Project(call)
    steps = [step for name in project.targets() for step in project.plan.expand(name)]
    with hold(project.workspace):
        print("These will run again:", *forget(project.plan, Records(project.workspace), steps), sep="\n  ")
