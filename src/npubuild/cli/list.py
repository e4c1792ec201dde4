"""`npubuild list`."""

import json
from typing import TypedDict

from npubuild import store
from npubuild.cli.arguments import Call
from npubuild.engine.workspace_lock import current_run
from npubuild.report import text
from npubuild.session.doit_tasks import own_tasks, show_through_doit, tasks_to_show
from npubuild.session.steps import running_steps, state_of

_COLUMNS, _USUAL_NAME_COLUMNS = 80, 20


class _Step(TypedDict):
    state: str
    doc: str


class _Task(TypedDict):
    doc: str
    steps: dict[str, _Step]


def main(call: Call) -> int:
    project = call.open_project()
    plan, assessor, default_task = project.plan, project.assessor(), project.domain.default_task
    targets = project.targets(call.names)
    if options := _options_for_doit(call):
        return show_through_doit(
            ["list", *options, *call.names], list(tasks_to_show(assessor, default_task)), call.dodo
        )
    running = running_steps(current_run(project.workspace))
    tasks: dict[str, _Task] = {}
    for target in targets if call.names else [default_task, *plan.recipes]:
        for step in plan.steps_for([target]):
            steps = tasks.setdefault(step.recipe, _Task(doc=plan.recipes[step.recipe].doc, steps={}))["steps"]
            if step.id not in steps:
                steps[step.id] = _Step(state=state_of(assessor, step.id, running), doc=step.doc)
        if target in plan.recipes:
            tasks.setdefault(target, _Task(doc=plan.recipes[target].doc, steps={}))
    if not call.names:
        tasks |= {each.name: _Task(doc=each.doc, steps={}) for each in own_tasks(call.dodo) if each.name[0] != "_"}
    if call.options.json:
        text.show(json.dumps({"format": store.FORMAT, "tasks": tasks}, indent=2))
    else:
        _show(tasks)
    return 0


def _show(tasks: dict[str, _Task]) -> None:
    """Each task has a table of its own, so that one long name does not take the room of all."""
    names = [f"  {step}" for task in tasks.values() for step in task["steps"]]
    least = [min(max(map(len, names), default=0), _USUAL_NAME_COLUMNS)]
    for name, task in tasks.items():
        text.show(text.table([(name, task["doc"])], least, columns_of_a_pipe=_COLUMNS))
        if rows := [(f"  {step}", about["state"], about["doc"]) for step, about in task["steps"].items()]:
            text.show(text.table(rows, least, columns_of_a_pipe=_COLUMNS))


def _options_for_doit(call: Call) -> list[str]:
    """Empty unless one of doit's own formats is asked for."""
    options = [f"--{name}" for name in ("quiet", "status") if getattr(call.options, name)]
    if call.options.template:
        options.append(f"--template={call.options.template}")
    if options and call.options.all:
        options.append("--all")
    return options
