"""How a running step talks to npubuild. Scripts reach it as `npubuild.api.step`."""

import json
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict

from npubuild.core import Problem, msg, store
from npubuild.core.errors import describe_bug
from npubuild.core.messages import map_texts, with_templates
from npubuild.core.redact import redact

OUTPUT_VARIABLE = "STEP_OUTPUT"
# After that file's name, for the one that `occasion` reads.
OCCASION_SUFFIX = ".occasion"
# And for the one that `saw` writes.
SAW_SUFFIX = ".saw"
# What `saw` tells of the sources if the step has checked them itself.
CHECKED = "checked"
# The folder of the workspace's state.
STATE_VARIABLE = "STEP_STATE"
# The folders of recipes, one per line, with the user's first.
RECIPES_VARIABLE = "STEP_RECIPES"
Command = Sequence[str | Path]


def tell(kind: str, value: object) -> None:
    """Appends one message to the step's output file. Run by hand, a script prints it instead."""
    if kind in ("note", "warning", "skipped", "problem"):
        value = map_texts(str(value), redact)
    line = json.dumps(with_templates({kind: value}), default=str)
    if OUTPUT_VARIABLE not in os.environ:
        print(line)
        return
    with open(os.environ[OUTPUT_VARIABLE], "a") as file:
        file.write(line + "\n")


def publish(**values: object) -> None:
    """Makes values available to later steps as {{ recipe.name }}."""
    tell("publish", values)


def note(text: str) -> None:
    tell("note", text)


def warn(text: str) -> None:
    tell("warning", text)


def report_error(error: BaseException) -> None:
    """Log an exception that the step can work around, and warn of it. An unexpected one has its traceback."""
    text = str(error) if isinstance(error, Problem | OSError) else describe_bug(error)
    print(f"{text}\n", end="", flush=True)
    warn(text)


def skip(reason: str) -> None:
    """Reports the step as skipped, not passed."""
    tell("skipped", reason)


def made(*paths: Path) -> None:
    """The step runs again when one of these is gone."""
    tell("made", paths)


def watch(*paths: Path) -> None:
    """The step runs again when one of these changes, appears or goes."""
    tell("watch", paths)


def saw(seen: Mapping[str, str], products: Sequence[str], is_checked: bool = False) -> None:
    """All that the step depends on, in its `tree` and outside. It then runs again only when one of these changes.

    `is_checked` if the step has found all of it unchanged, and has run no command since.
    """
    if OUTPUT_VARIABLE in os.environ:
        store.save(Path(os.environ[OUTPUT_VARIABLE] + SAW_SUFFIX), {"saw": seen, "products": products}, indent=None)
    tell("sources", CHECKED if is_checked else "")


def measured(**figures: float) -> None:
    """Figures for the run's report."""
    tell("figures", figures)


def begin_stage(name: str) -> None:
    """Names what the step does from now on. The console shows it, and the report times it."""
    tell("stage", {"name": name, "since": time.time()})


def progress(done: int, total: int) -> None:
    """How many files of this stage are done."""
    tell("progress", {"done": done, "total": total, "unit": "files"})


def progress_with_estimate(done: int, total: int, seconds_left: float | None) -> None:
    """For files that differ too much in cost for their count to tell the time. None shows no time."""
    tell("progress", {"done": done, "total": total, "unit": "files", "seconds_left": seconds_left})


def parallel_parts(seconds: Mapping[str, float]) -> None:
    """The parts of this stage that could all have run at once, for the report's estimate on more CPUs."""
    tell("parts", seconds)


class Occasion(TypedDict):
    # What the step's key is made of. No path of the workspace is in it.
    inputs: dict[str, str]
    # True after `forget`, `clean` or --always-execute: nothing earlier is to be reused.
    afresh: bool


def occasion() -> Occasion:
    """Why the step runs."""
    path = Path(os.environ.get(OUTPUT_VARIABLE, os.devnull) + OCCASION_SUFFIX)
    return store.load_as(path, Occasion) or Occasion(inputs={}, afresh=True)


def data_file(name: str) -> Path:
    """A file in data/ beside the recipes, the user's own before the bundled one. The step runs again if it changes."""
    candidates = [Path(folder, "data", name) for folder in os.environ[RECIPES_VARIABLE].splitlines()]
    watch(*candidates)
    for path in candidates:
        if path.is_file():
            return path
    raise Problem(msg("there is no data/{0} beside the recipes", name), fix=msg("Add the file, or correct its name."))


def _announce(command: Command) -> list[str]:
    words = [str(word) for word in command]
    print(f"$ {shlex.join(words)}\n", end="", flush=True)  # one write, since threads may run commands side by side
    return words


def _failed(words: list[str], status: int) -> Problem:
    if status < 0:
        return Problem(msg("{0} was killed by signal {1}", Path(words[0]).name, -status))
    return Problem(msg("{0} exited with status {1}", Path(words[0]).name, status))


def run(command: Command, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> None:
    """Runs a command with its output in the log, and fails the step if it fails."""
    words = _announce(command)
    if status := subprocess.call(words, cwd=cwd, env=env):
        raise _failed(words, status)


def attempt(command: Command, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> tuple[bool, str]:
    """Whether a command with short output succeeded, and all that it printed. Nothing of it is logged."""
    done = subprocess.run(_announce(command), cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return done.returncode == 0, done.stdout.decode(errors="replace")


def output(command: Command, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> str:
    """Like `run`, and returns the command's standard output."""
    words = _announce(command)
    done = subprocess.run(words, cwd=cwd, env=env, stdout=subprocess.PIPE, text=True, errors="replace")
    sys.stdout.write(done.stdout)
    sys.stdout.flush()
    if done.returncode:
        raise _failed(words, done.returncode)
    return done.stdout.strip()


def share_environment(added: Mapping[str, str]) -> None:
    """Adds variables for the commands that follow, and for `npubuild shell` in this step."""
    os.environ.update(added)
    if OUTPUT_VARIABLE in os.environ:
        store.save(Path(os.environ[OUTPUT_VARIABLE] + ".env"), {"env": dict(added)})
