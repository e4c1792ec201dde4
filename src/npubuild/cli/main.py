"""The entry point: reads the arguments, runs a command, and turns an error into text."""

import atexit
import gc
import importlib
import os
import re
import sys
from collections.abc import Sequence

from npubuild.cli.call import Call
from npubuild.cli.commands import COMMANDS
from npubuild.document import located
from npubuild.errors import Problem, unknown
from npubuild.redact import learn_secrets, redact


def parse(words: Sequence[str], program: str) -> Call:
    own = list(words[: words.index("--")] if "--" in words else words)
    given, flags, names = {}, {}, []
    for word in own:
        name, equals, value = word.partition("=")
        if word.startswith("-") and word != "-":
            flags[name] = value
        elif equals and re.fullmatch(r"[\w-]+", name):
            given[name] = located(value, f"the argument {name}=")
        else:
            names.append(word)
    if flags.keys() & {"-h", "--help", "--version"}:
        return Call(program, list(words), "help", [], {"--version": ""} if "--version" in flags else {}, {}, [])
    command = names.pop(0) if names and names[0] in COMMANDS else "run"
    known = [flag.rstrip("=") for flag in COMMANDS[command].flags]
    for flag in flags.keys() - set(known) if command != "demo" else ():  # the demo passes them on
        raise unknown(f"option of `{command}`:", flag, [*known, "--help"])
    return Call(program, list(words), command, names, flags, given, list(words[len(own) + 1 :]))


def dispatch(call: Call) -> int:
    return importlib.import_module(f"npubuild.cli.{call.command}").main(call) or 0


def main(words: Sequence[str] | None = None, program: str = "npubuild") -> int:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace", line_buffering=True)  # type: ignore[union-attr]
    gc.set_threshold(50_000)  # start-up makes many objects and no garbage
    atexit.register(gc.freeze)  # nor is any worth looking for on the way out
    learn_secrets(os.environ)
    # ./run says how it was called, so that the commands that are shown can be pasted.
    program = f"{os.environ.get('_NPUBUILD_LAUNCHER', '')} {program}".strip()
    try:
        return dispatch(parse(sys.argv[1:] if words is None else words, program))
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 141
    except (Problem, OSError) as problem:
        if isinstance(problem, OSError) and problem.filename:
            problem = Problem(
                str(problem.strerror), where=problem.filename, fix="Check the path, and your rights to it."
            )
        print(f"error: {redact(str(problem))}", file=sys.stderr)
        return 2
