"""`npubuild help`."""

from collections.abc import Iterable

from npubuild.ascend.domain import Ascend
from npubuild.cli.arguments import COMMANDS, Call
from npubuild.plan.graph import Plan
from npubuild.recipe.settings import Settings
from npubuild.report import text
from npubuild.version import VERSION


def main(call: Call) -> None:
    topic = call.one_name("")
    if call.options.version:
        print(f"npubuild {VERSION}")
    elif not topic:
        _show_overview(call.program)
    elif topic in COMMANDS:
        _show_command(call.program, topic)
    elif topic == "settings":
        settings = call.open_project().settings
        _show_settings(settings, settings.declared)
    else:
        project = call.open_project()
        _show_task(project.plan, project.settings, project.targets([topic])[0])


def _show_overview(program: str) -> None:
    print(f"usage: {program} [COMMAND] [TASK...] [name=value...]\n")
    rows = [(f"  {Ascend.default_task}", "From a fresh machine to an installed, verified wheel.")]
    rows += [(f"  {name} {command.usage}", command.help) for name, command in COMMANDS.items()]
    print(text.table(rows))


def _show_command(program: str, name: str) -> None:
    command = COMMANDS[name]
    print(f"usage: {program} {name} {command.usage}\n\n{command.help}")
    if command.options:
        rows = [(f"  {', '.join(each.spellings.split())} {each.value}", each.help) for each in command.options]
        print(f"\nOptions:\n{text.table(rows)}")


def _show_task(plan: Plan, settings: Settings, name: str) -> None:
    task = plan.steps.get(name) or plan.recipes[name]
    steps = [plan.steps[step] for step in plan.expand(name)]
    print(f"{name}: {task.doc}\n\nSteps:\n{text.table((f'  {step.id}', step.doc) for step in steps)}")
    names = []
    for recipe in plan.recipes_of(plan.steps_for([name])):
        names += [setting.name for setting in recipe.settings]
    if names:
        print("\nSettings, with those of the tasks that it needs:")
        _show_settings(settings, names)


def _show_settings(settings: Settings, names: Iterable[str]) -> None:
    for name in names:
        print(f"{name}={settings.shown(name)}\n{text.table([('  ', settings.declared[name].help)])}")
