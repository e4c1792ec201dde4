"""`npubuild list`: every step in run order."""

from npubuild.cli.call import Call
from npubuild.cli.commands import DEFAULT_TASK
from npubuild.cli.project import Project
from npubuild.engine.assess import Assessor
from npubuild.engine.records import artifact_name
from npubuild.errors import Problem
from npubuild.report import text


def main(call: Call) -> None:
    project = Project(call)
    plan, assessor = project.plan, project.assessor()
    targets = project.targets() if call.names else [DEFAULT_TASK, *plan.recipes]
    rows: dict[str, tuple[str, str, str]] = {}
    for target in targets:
        for name in plan.order([target]):
            recipe = plan.recipes[plan.steps[name].recipe]
            rows.setdefault(recipe.name, (recipe.name, "", recipe.doc))
            rows.setdefault(name, (f"  {name}", state_of(assessor, name), plan.steps[name].doc))
        if target in plan.recipes:
            rows.setdefault(target, (target, "", plan.recipes[target].doc))
    print(text.table(rows.values()))


def state_of(assessor: Assessor, name: str) -> str:
    step, records = assessor.context.plan.steps[name], assessor.records
    if not assessor.is_on(step):
        return "off"
    if not records.get(name) and not (assessor.covered(name) and records.get(artifact_name(step.recipe))):
        return "to do"
    try:
        verdict = assessor.verdict(name)
    except Problem:
        return "error"  # `status` says which
    if verdict.record and verdict.state == "done":
        return "skipped" if verdict.record.skipped else "done"
    return "waits" if verdict.state == "waits" else "stale"
