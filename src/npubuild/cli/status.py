"""`npubuild status`: a dry run."""

from npubuild.cli.arguments import Call
from npubuild.engine.workspace_lock import current_run
from npubuild.report import text


def main(call: Call) -> None:
    project = call.open_project()
    assessor = project.assessor()
    if who := current_run(project.workspace):
        print(f"A run is under way: {who}")
    steps = [step for step in project.plan.steps_for(project.targets(call.names)) if assessor.is_on(step)]
    to_run, skipped = [], []
    for step in steps:
        assessment = assessor.assess(step.id)
        if not assessment.settled:
            word = "would run" if assessment.state == "run" else "may run"
            to_run.append((word, step.id, "; ".join(assessment.reasons)))
        elif assessment.record and assessment.record["skipped"]:
            skipped.append(("skipped", step.id, assessment.record["skipped"]))
    if to_run or skipped:
        print(text.table(to_run + skipped))
    print(f"{len(steps) - len(to_run)} of {len(steps)} steps are up to date.")
