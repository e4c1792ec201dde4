"""`npubuild tabcompletion`: doit writes the script, and is told of npubuild's commands."""

import os
import sys

from doit.cmd_base import Command

from npubuild.cli.arguments import COMMANDS, Call
from npubuild.session.doit_tasks import show_through_doit


def main(call: Call) -> int:
    commands = []
    for name, command in COMMANDS.items():
        # doit completes task names where the usage has the word TASK.
        members = {
            "name": name,
            "doc_purpose": command.help.replace("'", ""),
            "doc_usage": command.usage.replace("STEP", "TASK"),
        }
        if name != "tabcompletion":
            commands.append(type(name, (Command,), members))
    sys.argv[0] = os.path.basename(call.program.split()[-1])  # the script is for the program of this name
    return show_through_doit(["tabcompletion", f"--shell={call.options.shell or 'bash'}"], [], {}, commands)
