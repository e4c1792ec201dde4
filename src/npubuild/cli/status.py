"""`npubuild status`: a dry run."""

from npubuild.cli.call import Call
from npubuild.cli.project import Project
from npubuild.engine.hold import holder
from npubuild.report import text


def main(call: Call) -> None:
    project = Project(call)
    assessor, names = project.assessor(), project.plan.order(project.targets())
    if who := holder(project.workspace):
        print(f"A run is under way: {who}")
    verdicts = {name: assessor.verdict(name) for name in names if assessor.is_on(project.plan.steps[name])}
    rows = [
        ("would run" if verdict.state == "run" else "may run", name, "; ".join(verdict.reasons))
        for name, verdict in verdicts.items()
        if not verdict.settled
    ]
    skipped = [
        ("skipped", name, v.record.skipped)
        for name, v in verdicts.items()
        if v.settled and v.record and v.record.skipped
    ]
    if rows or skipped:
        print(text.table(rows + skipped))
    print(f"{len(verdicts) - len(rows)} of {len(verdicts)} steps are up to date.")
