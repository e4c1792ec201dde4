"""`npubuild help`."""

from collections.abc import Iterable
from contextlib import suppress

from npubuild.ascend.domain import Ascend
from npubuild.cli.arguments import COMMANDS, Call
from npubuild.errors import Problem
from npubuild.plan.graph import Plan
from npubuild.recipe.settings import Settings
from npubuild.report.text import say, show, table
from npubuild.version import VERSION
from npubuild.wording import worded


def main(call: Call) -> None:
    topic = call.one_name("")
    if call.options.version:
        show(f"npubuild {VERSION}")
    elif not topic:
        _show_overview(call)
    elif topic in COMMANDS:
        with suppress(Problem):
            call.open_project()  # its settings may name the language
        _show_command(call.program, topic)
    elif topic == "settings":
        settings = call.open_project().settings
        _show_settings(settings, settings.declared)
    else:
        project = call.open_project()
        _show_task(project.plan, project.settings, project.targets([topic])[0])


def _show_overview(call: Call) -> None:
    tasks = {Ascend.default_task: ""}
    with suppress(Problem):  # a mistake in a setting or a recipe must not hide the help
        tasks |= _tasks_to_ask_for(call.open_project().plan)
    say(f"usage: {call.program} [COMMAND] [TASK...] [name=value...]", "", "Tasks:")
    show(table((f"  {name}", doc) for name, doc in tasks.items()))
    say("", "Commands:")
    show(table((f"  {name} {command.usage}", command.help) for name, command in COMMANDS.items()))
    say("", "With no task, the first one runs. `npubuild help TASK` shows a task's steps and settings.")


def _tasks_to_ask_for(plan: Plan) -> dict[str, str]:
    """Those that are more than a part of other tasks."""
    parts = set[str]()
    for name in plan.recipes:
        parts.update(step.recipe for step in plan.steps_for([name]) if step.recipe != name)
    return {name: each.doc for name, each in plan.recipes.items() if name not in parts or name.startswith("build_")}


def _show_command(program: str, name: str) -> None:
    command = COMMANDS[name]
    say(f"usage: {program} {name} {command.usage}", "", command.help)
    if command.options:
        say("", "Options:")
        show(table((f"  {', '.join(each.spellings.split())} {each.value}", each.help) for each in command.options))


def _show_task(plan: Plan, settings: Settings, name: str) -> None:
    task = plan.steps.get(name) or plan.recipes[name]
    show(f"{name}: {worded(task.doc)}")
    say("", "Steps:")
    show(table((f"  {step}", plan.steps[step].doc) for step in plan.expand(name)))
    names = []
    for recipe in plan.recipes_of(plan.steps_for([name])):
        names += [setting.name for setting in recipe.settings]
    if names:
        say("", "Settings, with those of the tasks that it needs:")
        _show_settings(settings, names)


def _show_settings(settings: Settings, names: Iterable[str]) -> None:
    for name in names:
        show(f"{name}={settings.shown(name)}\n{table([('  ', settings.declared[name].help)])}")
