"""What the user typed."""

import shlex
from collections.abc import Mapping
from typing import Any, NamedTuple

from npubuild.cli.commands import COMMANDS
from npubuild.errors import Problem
from npubuild.redact import redact


class Call(NamedTuple):
    program: str
    words: list[str]
    command: str
    names: list[str]
    flags: dict[str, str]
    settings: Mapping[str, Any]
    # What follows `--`.
    rest: list[str]
    # For a workspace that npubuild sets up itself: the user's variables and npubuild.yaml are not meant for it.
    isolated: bool = False

    def shown(self) -> str:
        return f"{self.program} {redact(shlex.join(self.words))}".strip()

    def usage(self) -> Problem:
        command = COMMANDS[self.command]
        return Problem(f"usage: {self.program} {self.command} {command.usage}", fix=command.help)

    def one_name(self, default: str | None = None) -> str:
        if len(self.names) > 1 or (not self.names and default is None):
            raise self.usage()
        return self.names[0] if self.names else str(default)
