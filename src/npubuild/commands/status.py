"""Implements `status`, `list` and `info`, which show the state of each step."""

import json
from collections.abc import Container
from contextlib import suppress
from typing import NamedTuple, TypedDict

from npubuild.commands.arguments import JSON, Call, Option, command
from npubuild.commands.doit_tasks import own_tasks, show_through_doit, tasks_to_show
from npubuild.commands.run import variants_of
from npubuild.core import Problem, joined, msg, store
from npubuild.core.messages import shown
from npubuild.engine.assess import Assessor
from npubuild.engine.events import read_events
from npubuild.engine.workspace_lock import Holder, current_run
from npubuild.report import text
from npubuild.report.progress import Activity, initial_activity, read_activities
from npubuild.report.text import say
from npubuild.workspace.layers import workspace_root
from npubuild.workspace.nested import VARIANTS
from npubuild.workspace.project import Project

_COLUMNS, _USUAL_NAME_COLUMNS = 80, 20


class _ListedStep(TypedDict):
    state: str
    doc: str


class _Task(TypedDict):
    doc: str
    steps: dict[str, _ListedStep]


class Outlook(TypedDict):
    name: str
    # running, would run, may run, skipped or done
    state: str
    reasons: list[str]


@command("[TASK...]", msg("Show what is running, what would run, and why."), JSON)
def status_command(call: Call) -> None:
    builds = {name: _status_of(project, call.names) for name, project in _builds_of_a_list(call).items()}
    own = None if variants_of(call) else _status_of(call.open_project(), call.names)
    if call.options.json:
        whole = own.as_json() if own else {"up_to_date": all(each.as_json()["up_to_date"] for each in builds.values())}
        listed = [{"name": name, **status.as_json()} for name, status in builds.items()]
        say(json.dumps({"format": store.FORMAT, **whole, "builds": listed}, indent=2))
        return
    if own:
        own.show()
    for name, status in builds.items():
        say("", msg("The build {0} of a list:", name))
        status.show()


def _builds_of_a_list(call: Call) -> dict[str, Project]:
    """Open the builds that the arguments name, or else those that this workspace has made."""
    if wanted := variants_of(call):
        from npubuild.runs.variants import home_of, open_variant

        projects = [open_variant(home_of(call.request(), variant), variant) for variant in wanted]
        return {project.workspace.root.name: project for project in projects}
    found = {}
    for state in sorted(workspace_root(call.request()).glob(f"work/{VARIANTS}/*/work/.npubuild")):
        root = state.parents[1]
        with suppress(Problem):  # its checkout or its recipes may be gone
            found[root.name] = Project(call.request()._replace(arguments={"workspace": str(root)}, isolated=True))
    return found


class _Status(NamedTuple):
    holder: Holder | None
    running: dict[str, Activity]
    outlooks: list[Outlook]
    # The build's count of steps. It includes those that a published value has switched off.
    total: int

    @property
    def done(self) -> int:
        return sum(each["state"] in ("done", "skipped") for each in self.outlooks)

    def as_json(self) -> dict[str, object]:
        run = {"who": self.holder.who, "steps": list(self.running.values())} if self.holder else None
        return {"up_to_date": self.done == len(self.outlooks), "run": run, "steps": self.outlooks}

    def show(self) -> None:
        if self.holder:
            say(msg("A run is under way: {0}", self.holder.who))
        rows = []
        for each in sorted(self.outlooks, key=lambda each: each["state"] == "skipped"):
            if each["name"] in self.running:
                rows.append((each["state"], each["name"], text.activity(self.running[each["name"]])))
            elif each["state"] != "done":
                rows.append((each["state"], each["name"], joined("; ", each["reasons"])))
        if rows:
            say(text.table(rows))
        say(msg("{0} of {1} steps are up to date.", self.total - len(self.outlooks) + self.done, self.total))


def _status_of(project: Project, names: list[str]) -> _Status:
    assessor, holder = project.assessor(), current_run(project.workspace)
    running = running_steps(holder)
    steps = assessor.counted(project.plan.steps_for(project.targets(names)))
    outlooks = [outlook_of(assessor, step.id, running) for step in steps if assessor.is_on(step)]
    return _Status(holder, running, outlooks, len(steps))


@command(
    "[TASK...]",
    msg("Show a task's steps in run order, and name the other tasks."),
    JSON,
    Option("--all", msg("Show every step of every task, also those that are off.")),
    Option("-q --quiet", msg("Show only the names, as doit does.")),
    Option("-s --status", msg("Show R (would run) or U (up to date), as doit does.")),
    Option("--template", msg("Show each task in this format, as doit does."), "FORMAT"),
)
def list_command(call: Call) -> int:
    project = call.open_project()
    plan, assessor, default_task = project.plan, project.assessor(), project.ascend.default_task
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
                steps[step.id] = _ListedStep(state=state_of(assessor, step.id, running), doc=step.doc)
        if target in plan.recipes:
            tasks.setdefault(target, _Task(doc=plan.recipes[target].doc, steps={}))
    if not call.names:
        tasks |= {each.name: _Task(doc=each.doc, steps={}) for each in own_tasks(call.dodo) if each.name[0] != "_"}
    if call.options.json:
        say(json.dumps({"format": store.FORMAT, "tasks": tasks}, indent=2))
    elif call.names or call.options.all:
        _show(tasks)
    else:
        _show_one_screen(tasks, assessor, default_task)
    return 0


@command("TASK", msg("Show what a task or step waits for, and whether it would run."))
def info_command(call: Call) -> int:
    project = call.open_project()
    targets = project.targets([call.one_name()])
    assessor = project.assessor()
    for name in project.plan.order(targets):  # doit would show an error in here as a traceback
        assessor.assess(name)
    return show_through_doit(["info", *targets], list(tasks_to_show(assessor, project.ascend.default_task)), {})


def _show(tasks: dict[str, _Task]) -> None:
    """Print one table for each task, so that one long name does not widen all of them."""
    names = [f"  {step}" for task in tasks.values() for step in task["steps"]]
    least = [min(max(map(len, names), default=0), _USUAL_NAME_COLUMNS)]
    for name, task in tasks.items():
        say(text.table([(name, task["doc"])], least, columns_of_a_pipe=_COLUMNS))
        if rows := [(f"  {step}", about["state"], about["doc"]) for step, about in task["steps"].items()]:
            say(text.table(rows, least, columns_of_a_pipe=_COLUMNS))


def _show_one_screen(tasks: dict[str, _Task], assessor: Assessor, default_task: str) -> None:
    steps = assessor.plan.steps_for([default_task])
    say(f"{default_task}: {shown(tasks[default_task]['doc'])}")
    rows = [
        (f"  {step.id}", tasks[step.recipe]["steps"][step.id]["state"], step.doc) for step in assessor.counted(steps)
    ]
    say(text.table(rows, columns_of_a_pipe=_COLUMNS))
    parts = {default_task, *(step.recipe for step in steps)}
    bundled_folder = assessor.context.recipe_folders[0]
    bundled = [name for name, recipe in assessor.plan.recipes.items() if recipe.path.parent == bundled_folder]
    rows_of_tasks = [(name, task["doc"]) for name, task in tasks.items() if name not in parts and name not in bundled]
    rows_of_tasks.append((msg("Other tasks:"), ", ".join(name for name in bundled if name not in parts)))
    rows_of_tasks.append(("", msg("`{program} list TASK` shows one of them, and --all shows everything.")))
    say("", text.table(rows_of_tasks, columns_of_a_pipe=_COLUMNS))


def _options_for_doit(call: Call) -> list[str]:
    """Return the options that ask for one of doit's own formats, if there are any."""
    options = [f"--{name}" for name in ("quiet", "status") if getattr(call.options, name)]
    if call.options.template:
        options.append(f"--template={call.options.template}")
    if options and call.options.all:
        options.append("--all")
    return options


def running_steps(holder: Holder | None) -> dict[str, Activity]:
    if not holder or not holder.run:
        return {}
    latest = {activity["step"]: activity for activity in read_activities(holder.run)}
    found = {}
    for event in read_events(holder.run):  # the events are always current, while the saved progress may be old
        if event["event"] == "start":
            found[event["step"]] = latest.get(event["step"]) or initial_activity(event)
        elif event["event"] == "end":
            found.pop(event["step"], None)
    return found


def outlook_of(assessor: Assessor, name: str, running: Container[str]) -> Outlook:
    if name in running:
        return Outlook(name=name, state=msg("running"), reasons=[])
    assessment = assessor.assess(name)
    if not assessment.settled:
        state = msg("would run") if assessment.state == "run" else msg("may run")
        return Outlook(name=name, state=state, reasons=list(assessment.reasons))
    node = assessor.plan.nodes[name]
    if node.step.inputs or node.step.tree or node.step.activate:  # a step before it may write those files
        for earlier in node.waits_for:
            if not assessor.assess(earlier).settled:
                return Outlook(name=name, state=msg("may run"), reasons=[msg("waits on {0}", earlier)])
    if assessment.record and assessment.record["skipped"]:
        return Outlook(name=name, state=msg("skipped"), reasons=[assessment.record["skipped"]])
    return Outlook(name=name, state=msg("done"), reasons=[])


def state_of(assessor: Assessor, name: str, running: Container[str]) -> str:
    """Return the state that `status` shows, also for a step that it would leave out or refuse."""
    if not assessor.is_on(assessor.plan.steps[name]):
        return msg("off")
    try:
        return outlook_of(assessor, name, running)["state"]
    except Problem:
        return msg("error")  # `status` says which
