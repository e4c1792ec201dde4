"""Finds and follows the logs of earlier runs."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from npubuild.engine.events import failed_steps, log_path, runs, step_verdicts
from npubuild.engine.workspace_lock import current_run
from npubuild.files import CHUNK
from npubuild.workspace import Workspace

_POLL_SECONDS = 0.3


def notable_step(workspace: Workspace) -> str | None:
    """The step of the last run that failed or still runs, else its last one."""
    every_run = runs(workspace)
    if not every_run:
        return None
    candidates = failed_steps(every_run[0]) or list(reversed(step_verdicts(every_run[0])))
    return candidates[0] if candidates else None


def last_runs_of(workspace: Workspace, steps: Iterable[str]) -> dict[str, Path]:
    """For each step that has a log, the newest run that has one."""
    every_run, found = runs(workspace), {}
    for step in steps:
        if run := next((run for run in every_run if log_path(run, step).exists()), None):
            found[step] = run
    return found


def failed_logs(workspace: Workspace) -> list[Path]:
    """Those of the last run."""
    every_run = runs(workspace)
    if not every_run:
        return []
    return [log for step in failed_steps(every_run[0]) if (log := log_path(every_run[0], step)).exists()]


def follow(workspace: Workspace, run: Path, step: str) -> Iterator[bytes]:
    """A log in pieces, until its step has ended."""
    is_the_last_run = run == runs(workspace)[0]
    with open(log_path(run, step), "rb") as log:
        while True:
            is_running = is_the_last_run and current_run(workspace) and step_verdicts(run).get(step) == "running"
            yield from iter(lambda: log.read(CHUNK), b"")
            if not is_running:
                return
            time.sleep(_POLL_SECONDS)


def follow_run(workspace: Workspace, run: Path) -> Iterator[bytes]:
    """The logs of the steps that are running, and of all that follow, one after the other until the run has ended."""
    seen = {step for step, verdict in step_verdicts(run).items() if verdict != "running"}
    while True:
        holder = current_run(workspace)
        waiting = [step for step in step_verdicts(run) if step not in seen and log_path(run, step).exists()]
        if waiting:
            seen.add(waiting[0])
            yield from follow(workspace, run, waiting[0])
        elif holder and holder.run == run:
            time.sleep(_POLL_SECONDS)
        else:
            return
