"""`npubuild list`."""

from npubuild.cli.arguments import Call
from npubuild.report import text
from npubuild.session.doit_tasks import ask_doit, own_tasks, tasks_to_show
from npubuild.session.steps import state_of


def main(call: Call) -> int:
    project = call.open_project()
    plan, assessor, default_task = project.plan, project.assessor(), project.domain.default_task
    targets = project.targets(call.names)
    if options := _options_for_doit(call):
        return ask_doit(["list", *options, *call.names], list(tasks_to_show(assessor, default_task)), call.dodo)
    rows: dict[str, tuple[str, str, str]] = {}
    if not call.names:
        targets = [default_task, *plan.recipes]
    for target in targets:
        for step in plan.steps_for([target]):
            rows.setdefault(step.recipe, (step.recipe, "", plan.recipes[step.recipe].doc))
            if step.id not in rows:
                rows[step.id] = (f"  {step.id}", state_of(assessor, step.id), step.doc)
        if target in plan.recipes:
            rows.setdefault(target, (target, "", plan.recipes[target].doc))
    if not call.names:
        rows |= {task.name: (task.name, "", task.doc) for task in own_tasks(call.dodo) if not task.name.startswith("_")}
    print(text.table(rows.values()))
    return 0


def _options_for_doit(call: Call) -> list[str]:
    """Empty unless one of doit's own formats is asked for."""
    options = [f"--{name}" for name in ("quiet", "status") if getattr(call.options, name)]
    if call.options.template:
        options.append(f"--template={call.options.template}")
    if options and call.options.all:
        options.append("--all")
    return options
