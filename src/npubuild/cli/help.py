"""`npubuild help`."""

from npubuild.cli.call import Call
from npubuild.cli.commands import COMMANDS, DEFAULT_TASK
from npubuild.cli.project import Project
from npubuild.report import text
from npubuild.report.manifest import version


def main(call: Call) -> None:
    if "--version" in call.flags:
        print(f"npubuild {version()}")
    elif call.names == ["settings"]:
        settings = Project(call).settings
        for name, setting in settings.declared.items():
            print(f"{name}={settings.shown(name)}\n{text.table([('  ', setting.help)])}")
    else:
        print(f"usage: {call.program} [COMMAND] [TASK...] [name=value...]\n")
        rows = [(f"  {DEFAULT_TASK}", "From a fresh box to an installed, verified wheel.")]
        rows += [
            (f"  {name} {each.usage}", each.help + f" [{' '.join(each.flags)}]" * bool(each.flags))
            for name, each in COMMANDS.items()
        ]
        print(text.table(rows))
