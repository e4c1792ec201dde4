"""The checks that fit any project. A recipe names those that it needs under `checks`."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from npubuild.compile.ccache import fault_of_remote
from npubuild.core.messages import msg
from npubuild.diagnose.findings import Arguments, Check, Finding, Level
from npubuild.host import system
from npubuild.host.machine import Machine
from npubuild.plan.environment import BASE_PATH


class GeneralChecks(NamedTuple):
    machine: Machine
    workspace_root: Path

    def by_name(self) -> dict[str, Check]:
        return {
            "required": self.required,
            "disk": self.disk,
            "memory": self.memory,
            "paths": self.plain_paths,
            "ccache_remote": self.ccache_remote,
        }

    def required(self, arguments: Arguments) -> Iterator[Finding]:
        """Each item is a sentence that a recipe has kept with `when`, because something is missing."""
        for item in arguments.mappings("problem", "fix"):
            yield Finding(msg("Settings"), "problem", item["problem"], item["fix"])

    def disk(self, arguments: Arguments) -> Iterator[Finding]:
        """Each recipe gives the least GiB with which it can finish."""
        least, free = sum(arguments.numbers()), system.free_gib(self.workspace_root)
        text = msg("{0} GiB free; the build needs about {1} GiB", format(free, ".1f"), format(least, "g"))
        if free >= 1.25 * least:
            yield Finding(msg("Disk"), "ok", text)
            return
        level: Level = "problem" if free < least else "warning"
        yield Finding(msg("Disk"), level, text, msg("Free some space, or pass workspace=DIR on a larger disk."))

    def memory(self, arguments: Arguments) -> Iterator[Finding]:
        least = max(arguments.numbers(), default=0)
        if self.machine.gib < least:
            text = msg(
                "{0} GiB usable; the largest file needs {1}", format(self.machine.gib, ".1f"), format(least, "g")
            )
            yield Finding(msg("Memory"), "warning", text, msg("Raise the container's memory limit, or add swap."))

    def ccache_remote(self, arguments: Arguments) -> Iterator[Finding]:
        program = shutil.which("ccache", path=BASE_PATH)
        for remote in arguments.texts():
            if program and (fault := fault_of_remote(program, remote)):
                fix = msg(
                    "Objects stay on this machine. Install a newer ccache, or reset the setting with ccache_remote="
                )
                yield Finding("ccache", "warning", fault, fix)

    def plain_paths(self, arguments: Arguments) -> Iterator[Finding]:
        """Many build scripts and makefiles leave paths unquoted."""
        for path in (str(Path(text).resolve()) for text in arguments.texts()):
            if odd := re.search(r"[^\w/.+@~-]", path):
                character = msg("a space") if odd[0] == " " else repr(odd[0])
                text = msg("{0} has {1} in it, which upstream's scripts cannot take", path, character)
                yield Finding(
                    msg("Paths"), "problem", text, msg("Use a plain path, such as workspace=/workspace/build.")
                )
                return
