"""The entry point: reads the arguments, runs a command, and turns an error into text."""

import atexit
import gc
import importlib
import os
import sys
from collections.abc import Callable, Sequence

from npubuild.cli.arguments import LATER_COMMANDS, Call, parse
from npubuild.errors import Problem
from npubuild.redact import learn_secrets, redact


def main(words: Sequence[str] | None = None, program: str = "npubuild") -> int:
    words = sys.argv[1:] if words is None else words
    return reporting_errors(lambda: dispatch(parse(words, as_typed(program))))


def as_typed(program: str) -> str:
    """./run says how it was called, so that the commands that are shown can be pasted."""
    return f"{os.environ.get('_NPUBUILD_LAUNCHER', '')} {program}".strip()


def dispatch(call: Call) -> int:
    if call.command in LATER_COMMANDS and call.command in call.open_project().plan.recipes:
        as_task = parse(["run", call.command, *call.names], call.program)
        call = call._replace(command="run", names=as_task.names, options=as_task.options)
    return importlib.import_module(f"npubuild.cli.{call.command}").main(call) or 0


def reporting_errors(action: Callable[[], int]) -> int:
    """Returns the exit status."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace", line_buffering=True)  # type: ignore[union-attr]
    atexit.register(gc.freeze)  # no garbage is worth looking for on the way out
    learn_secrets(os.environ)
    try:
        return action()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 141
    except (Problem, OSError) as problem:
        if isinstance(problem, OSError) and problem.filename:
            fix = "Check the path, and your rights to it."
            problem = Problem(str(problem.strerror), where=problem.filename, fix=fix)
        print(f"error: {redact(str(problem))}", file=sys.stderr)
        return 2
