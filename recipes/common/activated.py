"""Runs commands as a user would: after sourcing env.sh."""

import argparse
import linecache
import re
import shlex
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from npubuild.api import Problem, joined, msg, step

_SHOWN_FRAMES = 8


def activated(env_sh: Path | str, *command: Path | str, then: str = ":") -> step.Argv:
    """Return a command that runs another after env.sh. `then` is a line of bash to run between the two."""
    return ["bash", "-c", f'source "$0"; {then}; exec "$@"', env_sh, *command]


def run_python(env_sh: Path | str, code: str, variables: Sequence[str] = (), then: str = ":") -> str:
    """Run Python code after env.sh, and return its standard output. A crash is reported with Python's stack."""
    command = [*map(str, activated(env_sh, "env", *variables, "python", "-X", "faulthandler", "-c", code, then=then))]
    print(f"$ {shlex.join(command)}", flush=True)
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    print(done.stdout + done.stderr, end="", flush=True)
    if done.returncode < 0:
        raise Problem(_crash_report(signal.Signals(-done.returncode).name, done.stderr, code))
    if done.returncode:
        raise Problem(msg("python exited with status {0}", done.returncode))
    return done.stdout.strip()


def _crash_report(signal_name: str, said: str, code: str) -> str:
    crashed_thread = said.rpartition("Current thread")[2].partition("\n\n")[0]
    frames = []
    for file, number in re.findall(r'^  File "(.+)", line (\d+) in ', crashed_thread, re.MULTILINE):
        if not file.startswith("<frozen"):
            is_ours = file == "<string>" and int(number) <= len(code.splitlines())
            line = code.splitlines()[int(number) - 1] if is_ours else linecache.getline(file, int(number))
            frames.append((f"{file}:{number}", line.strip()))
    imports = [line for _, line in frames if re.match(r"(from \S+ )?import ", line)]
    if imports:
        what = msg("Python was killed by {0} in `{1}`", signal_name, imports[0])
    else:
        what = msg("Python was killed by {0}", signal_name)
    return joined("\n  ", [what, *(f"{place}: {line}" for place, line in frames[:_SHOWN_FRAMES])])


def add_device_options(parser: argparse.ArgumentParser) -> None:
    for name in ("env", "cann", "fault"):
        parser.add_argument(f"--{name}", default="")


def has_device(args: argparse.Namespace) -> bool:
    """Tell whether an NPU can be used. If not, report the step as skipped."""
    if not args.cann:
        step.skip(msg("CANN was not found"))
        return False
    if args.fault:
        step.skip(msg("no usable NPU: {0}", args.fault))
        return False
    return True


def prepend(name: str, folders: list[str]) -> str:
    """Return a line of bash that puts folders in front of a search path."""
    if not folders:
        return ""
    return f'export {name}={shlex.quote(":".join(folders))}"${{{name}:+:${name}}}"\n'
