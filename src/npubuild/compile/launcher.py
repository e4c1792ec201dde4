"""Stands between a build and its compiler, in two stages: above ccache, and below it on a miss.

ccache hashes paths relative to the workspace, so that it hits from another one. The lower stage still runs the
command as the build gave it, so an object is the same with and without ccache.
"""

import marshal
import os
import sys
import time

from npubuild.compile.command import DEPENDENCY_SUFFIX, Command
from npubuild.compile.slots import take_slot
from npubuild.compile.tally import note_time, tally

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from npubuild.compile.config import Config

BELOW_CCACHE = "below-ccache"
_HANDOVER = "LAUNCHER_COMMAND"
# GCC collects garbage from 128 MiB on, and most sources are done below this many KiB. The object stays the same.
_COLLECT_LATER = "--param=ggc-min-heapsize=655360"


def main() -> "NoReturn":
    with open(sys.argv[1], "rb") as file:
        config = marshal.loads(file.read())
    if sys.argv[2] == BELOW_CCACHE:
        name, *words = os.environ.pop(_HANDOVER).split("\x1f")
        _compile(config, name, Command(words))
    name, command = sys.argv[2], Command(sys.argv[3:])
    compiler = config["compilers"][name]
    if not command.source or "/CMakeFiles/" in os.getcwd():  # CMake's own probes
        os.execv(compiler, [compiler, *command.words])
    command = Command([*command.words, *config["flags"]]).without_unused(config["macros"])
    tally(config, "compiles")
    if not command.dependency_file:  # it tells which objects are stale, and spares ccache the preprocessor
        command = Command([*command.words, "-MD", "-MF", command.options["-o"] + DEPENDENCY_SUFFIX])
    if not config["ccache"]:
        _compile(config, name, command)
    os.environ[_HANDOVER] = "\x1f".join([name, *command.words])
    os.execv(config["ccache"], [config["ccache"], compiler, *command.words])


def _compile(config: "Config", name: str, command: Command) -> "NoReturn":
    if not take_slot(config):
        sys.exit(1)
    tally(config, "misses")
    compiler = config["compilers"][name]
    # Debug data differs when it is made elsewhere, and records the compiler's options.
    records_options = any(flag.startswith(("-g", "-frecord", "-flto")) for flag in command.flags)
    if config["distcc"] and not records_options:
        _run(config, command, [config["distcc"], config["remote_names"][name], *command.words])
    if config["header_budget"] and name == "g++":
        from npubuild.compile.pch import compile_with_header

        try:
            status = compile_with_header(config, compiler, command)
        except (OSError, ValueError, EOFError):
            status = None
        if status is not None:
            sys.exit(status)
    if records_options:
        _run(config, command, [compiler, *command.words])
    _run(config, command, [compiler, _COLLECT_LATER, *command.words])


def _run(config: "Config", command: Command, words: list[str]) -> "NoReturn":
    started = time.monotonic()
    status = os.waitstatus_to_exitcode(os.waitpid(os.posix_spawn(words[0], words, os.environ), 0)[1])
    note_time(config, os.path.abspath(command.source), started)
    sys.exit(status if status >= 0 else 128 - status)
