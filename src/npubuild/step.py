"""Lets a running step talk to npubuild. Scripts reach it as `npubuild.api.step`."""

import json
import os
import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypedDict

from npubuild.core import Problem, msg, store
from npubuild.core.errors import describe_bug
from npubuild.core.messages import map_texts, with_templates
from npubuild.core.redact import redact

OUTPUT_VARIABLE = "STEP_OUTPUT"
# This is added to that file's name for the file that `occasion` reads.
CONTEXT_SUFFIX = ".occasion"
# What `report_inputs` says of the sources if the step has checked them itself.
CHECKED = "checked"
# The folder of the workspace's state.
STATE_VARIABLE = "STEP_STATE"
# The folders of recipes, one per line, with the user's first.
RECIPES_VARIABLE = "STEP_RECIPES"
Argv = Sequence[str | Path]
_shared_variables: dict[str, str] = {}
_MAX_NAMED_PARTS = 3
_running_parts: list[str] = []
_parts_mutex = threading.Lock()


def tell(kind: str, value: object) -> None:
    """Append one message to the step's output file. Run by hand, a script prints it instead."""
    if kind in ("note", "warning", "skipped", "problem"):
        value = map_texts(str(value), redact)
    line = json.dumps(with_templates({kind: value}), default=str)
    if OUTPUT_VARIABLE not in os.environ:
        print(line)
        return
    with open(os.environ[OUTPUT_VARIABLE], "a") as file:
        file.write(line + "\n")


def publish(**values: object) -> None:
    """Make values available to later steps as {{ recipe.name }}."""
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
    """Report the step as skipped, not passed."""
    tell("skipped", reason)


def made(*paths: Path) -> None:
    """Declare outputs. The step runs again when one of them is gone."""
    tell("made", paths)


def watch(*paths: Path) -> None:
    """Declare inputs. The step runs again when one of them changes, appears or goes."""
    tell("watch", paths)


def inputs_file(state: Path, output_file: Path) -> Path:
    """Return the file in which `report_inputs` stores the inputs of the step that has this output file."""
    return state / "inputs" / output_file.with_suffix(".json").name


def report_inputs(inputs: Mapping[str, str], products: Sequence[str], is_checked: bool = False) -> None:
    """Report all files that the step depends on. It then runs again only when one of them changes.

    Pass `is_checked` if the step has found them all unchanged, and has run no command since.
    """
    if OUTPUT_VARIABLE in os.environ:
        path = inputs_file(Path(os.environ[STATE_VARIABLE]), Path(os.environ[OUTPUT_VARIABLE]))
        store.save(path, {"saw": inputs, "products": products}, indent=None)
    tell("sources", CHECKED if is_checked else "")


def measured(**figures: float) -> None:
    """Report figures for the run's report."""
    tell("figures", figures)


def begin_stage(name: str) -> None:
    """Name what the step does from now on. The console shows it, and the report times it."""
    tell("stage", {"name": name, "since": time.time()})


def progress(done: int, total: int, share: float | None = None) -> None:
    """Report how many files of this stage are done. If their costs differ, pass the finished `share` of the cost."""
    tell("progress", {"done": done, "total": total, "unit": "files"} | ({} if share is None else {"share": share}))


def progress_with_estimate(done: int, total: int, seconds_left: float | None) -> None:
    """Report progress with the script's own estimate of the time left. None shows no time."""
    tell("progress", {"done": done, "total": total, "unit": "files", "seconds_left": seconds_left})


@contextmanager
def working_on(part: str) -> Iterator[None]:
    """Name a part of the step while it runs. The console shows those that have run for longest."""
    with _parts_mutex:
        _running_parts.append(part)
        tell("progress", {"working_on": _running_parts[:_MAX_NAMED_PARTS]})
    try:
        yield
    finally:
        with _parts_mutex:
            _running_parts.remove(part)
            tell("progress", {"working_on": _running_parts[:_MAX_NAMED_PARTS]})


def announce_failure(output: bytes) -> None:
    """Report the output of a part that has failed. The console shows its error if the step does not end soon."""
    tell("failure", os.fsdecode(output[:20_000]))


def parallel_parts(seconds: Mapping[str, float]) -> None:
    """Report the parts of this stage that could all have run at once, for the report's longest chain."""
    tell("parts", seconds)


class RunContext(TypedDict):
    # What the step's key is made of. No path of the workspace is in it.
    inputs: dict[str, str]
    # True after `forget`, `clean` or --always-execute: the step is not to reuse its earlier results.
    afresh: bool


def occasion() -> RunContext:
    """Return the inputs of the step's key, and whether the step must start afresh."""
    path = Path(os.environ.get(OUTPUT_VARIABLE, os.devnull) + CONTEXT_SUFFIX)
    return store.load_as(path, RunContext) or RunContext(inputs={}, afresh=True)


def data_file(name: str) -> Path:
    """Find a file in the recipes' data/, the user's before the bundled one. The step runs again if it changes."""
    candidates = [Path(folder, "data", name) for folder in os.environ[RECIPES_VARIABLE].splitlines()]
    watch(*candidates)
    for path in candidates:
        if path.is_file():
            return path
    raise Problem(msg("there is no data/{0} beside the recipes", name), fix=msg("Add the file, or correct its name."))


def _announce(command: Argv) -> list[str]:
    words = [str(word) for word in command]
    print(f"$ {shlex.join(words)}\n", end="", flush=True)  # one write, since threads may run commands side by side
    return words


def _failed(words: list[str], status: int) -> Problem:
    if status < 0:
        return Problem(msg("{0} was killed by signal {1}", Path(words[0]).name, -status))
    return Problem(msg("{0} exited with status {1}", Path(words[0]).name, status))


def run(command: Argv, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> None:
    """Run a command with its output in the log, and fail the step if it fails."""
    words = _announce(command)
    if status := subprocess.call(words, cwd=cwd, env=env):
        raise _failed(words, status)


def attempt(command: Argv, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> tuple[bool, str]:
    """Run a command with short output. Return whether it succeeded, and all that it printed. Nothing is logged."""
    done = subprocess.run(_announce(command), cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return done.returncode == 0, done.stdout.decode(errors="replace")


def output(command: Argv, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> str:
    """Run a command like `run`, and return its standard output."""
    words = _announce(command)
    done = subprocess.run(words, cwd=cwd, env=env, stdout=subprocess.PIPE, text=True, errors="replace")
    sys.stdout.write(done.stdout)
    sys.stdout.flush()
    if done.returncode:
        raise _failed(words, done.returncode)
    return done.stdout.strip()


def share_environment(added: Mapping[str, str]) -> None:
    """Add variables for the commands that follow, and for `npubuild shell` in this step."""
    os.environ.update(added)
    _shared_variables.update(added)
    if OUTPUT_VARIABLE in os.environ:
        store.save(Path(os.environ[OUTPUT_VARIABLE] + ".env"), {"env": _shared_variables})
