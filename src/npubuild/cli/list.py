"""`npubuild list`: every step in run order."""

from npubuild.cli.call import Call
from npubuild.cli.commands import DEFAULT_TASK
from npubuild.cli.project import Project
from npubuild.engine.assess import Assessor
from npubuild.errors import Problem
from npubuild.report import text


def main(call: Call) -> None:
    project = Project(call)
    plan, assessor = project.plan, project.assessor()
    targets = project.targets() if call.names else [DEFAULT_TASK, *plan.recipes]
    rows = {}
    for target in targets:
        for name in plan.order([target]):
            recipe = plan.recipes[plan.steps[name].recipe]
            rows.setdefault(recipe.name, (recipe.name, "", recipe.doc))
            rows.setdefault(name, (f"  {name}", state_of(assessor, name), plan.steps[name].doc))
        if target in plan.recipes:
            rows.setdefault(target, (target, "", plan.recipes[target].doc))
    print(text.table(rows.values()))


def state_of(assessor: Assessor, name: str) -> str:
    try:
        verdict = assessor.verdict(name)
    except Problem:
        return "error"  # `status` says which
    if verdict.record and verdict.state == "done":
        return "skipped" if verdict.record.skipped else "done"
    if verdict.state == "off" or not assessor.is_on(assessor.context.plan.steps[name]):
        return "off"
    return "stale" if verdict.record else "waits" if assessor.records.get(name) else "to do"
