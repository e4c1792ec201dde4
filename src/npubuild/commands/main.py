"""Reads the arguments, runs a command, and turns an error into text. `demo` wraps any command."""

import atexit
import errno
import gc
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Sequence

from npubuild.commands.arguments import Call, command, command_named, parse, split_settings
from npubuild.core import Problem, msg
from npubuild.core.files import ignore_in_git
from npubuild.core.messages import LANGUAGES, Reader
from npubuild.core.redact import learn_secrets
from npubuild.host import system
from npubuild.report.text import near, say
from npubuild.workspace.layers import workspace_root


def main(words: Sequence[str] | None = None, program: str = "npubuild") -> int:
    words = sys.argv[1:] if words is None else words
    return reporting_errors(lambda: dispatch(parse(words, as_typed(program))))


def as_typed(program: str) -> str:
    """Return the program's name as it was typed, so that a suggested command can be pasted."""
    if launcher := os.environ.get("_NPUBUILD_LAUNCHER"):
        return f"{launcher} {program}"
    called = sys.argv[0]
    if os.path.basename(called) == "__main__.py":
        return f"{_as_found(sys.executable)} -m {program}"
    return _as_found(called) if os.path.basename(called) == program else program


def _as_found(path: str) -> str:
    name = os.path.basename(path)
    return name if shutil.which(name) == path else shlex.quote(path)


def dispatch(call: Call) -> int:
    Reader.program = _start_of_hints(call)
    return command_named(call.command).perform(call) or 0


def _start_of_hints(call: Call) -> str:
    """Return the start of a suggested command, with the arguments that select the same workspace."""
    places = [word for word in call.words if word.startswith("workspace=")]
    if call.isolated:
        places.append("demo")
    return " ".join([call.program, *map(shlex.quote, places)])


def _say_what_is_waited_for(command: str) -> None:
    say(msg("waiting for {0} to answer", command), stream=sys.stderr)


def reporting_errors(action: Callable[[], int]) -> int:
    """Run an action, turn its error into text, and return the exit status."""
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # it was closed before npubuild started
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace", line_buffering=True)  # type: ignore[union-attr]
    atexit.register(gc.freeze)  # skip the garbage collection at exit
    learn_secrets(os.environ)
    # A workspace may name the language too, but an error can come before that is read.
    language = split_settings(sys.argv[1:])[0].get("language") or os.environ.get("NPUBUILD_LANGUAGE", "")
    Reader.language = language if language in LANGUAGES else ""
    system.SlowProbes.announce = _say_what_is_waited_for
    try:
        return action()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 141
    except (Problem, OSError) as problem:
        if isinstance(problem, OSError) and problem.errno in (errno.ENOSPC, errno.EDQUOT):
            fix = msg("Free some space, and run the same command. Finished work is kept.")
            problem = Problem(msg("the disk is full"), where=problem.filename or "", fix=fix)
        elif isinstance(problem, OSError) and problem.filename:
            fix = msg("Check the path, and your rights to it.")
            problem = Problem(str(problem.strerror), where=problem.filename, fix=fix)
        say(msg("error: {0}", problem), stream=sys.stderr)
        return 2


@command("[COMMAND]", msg("Run the same recipes offline, on miniature sources."))
def demo_command(call: Call) -> int:
    from npubuild.demo.inputs import NOTICE, prepare  # every other command starts faster without it

    workspace = (workspace_root(call.request()) / "work").resolve() / "demo"
    if not workspace.parent.exists():
        ignore_in_git(workspace.parent)
    prepare(workspace)
    words = [word for word in call.words[: len(call.words) - len(call.rest)] if not word.startswith("workspace=")]
    words.remove("demo")
    inner = parse([f"workspace={workspace}", "ignore_checks=disk", *words, *call.rest], call.program)
    if inner.command in ("run", "test"):
        say(msg("A demo in {0}.", near(workspace)), NOTICE, "", stream=sys.stderr if "--json" in words else None)
    return dispatch(inner._replace(words=call.words, isolated=True, notice=NOTICE))
