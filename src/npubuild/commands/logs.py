"""Implements `logs` and `report`, which show earlier runs."""

import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from npubuild.commands.arguments import Call, command
from npubuild.core import Problem, msg
from npubuild.core.files import CHUNK
from npubuild.core.layout import Workspace
from npubuild.engine.events import EVENTS_FILE, last_failures, log_path, runs, step_verdicts
from npubuild.engine.workspace_lock import current_run
from npubuild.report.html import write_report
from npubuild.report.text import near

_POLL_SECONDS = 0.3


@command("[STEP]", msg("Print a log. During a run, follow it from step to step."))
def logs_command(call: Call) -> None:
    project, name = call.open_project(), call.one_name("")
    workspace = project.workspace
    if not name and (holder := current_run(workspace)) and holder.run:
        _write(follow_run(workspace, holder.run))
        return
    steps = project.plan.expand(name) if name else _notable_step(workspace)
    # The newest run comes last, so it wins.
    found = {step: run for step in steps for run in reversed(runs(workspace)) if log_path(run, step).exists()}
    if not found:
        what = msg("{0} has not run here yet", name) if name else msg("no step has run here yet")
        raise Problem(what, fix=msg("`{program} list` shows the steps."))
    for step, run in found.items():
        _write(follow(workspace, run, step))


@command("[RUN]", msg("Write a run's report.html again."))
def report_command(call: Call) -> None:
    logs = call.open_project().workspace.logs
    run = logs / Path(call.one_name("latest")).name
    if not (run / EVENTS_FILE).exists():
        fix = msg("Run a task first, or name a folder in {0}.", near(logs))
        raise Problem(msg("there is no such run"), where=run, fix=fix)
    print(near(write_report(run)))


def _write(pieces: Iterable[bytes]) -> None:
    for piece in pieces:
        sys.stdout.buffer.write(piece)
        sys.stdout.flush()


def _notable_step(workspace: Workspace) -> list[str]:
    """Return the last run's failed or running step, or else its last step. Before the first run there is none."""
    every_run = runs(workspace)
    started = list(step_verdicts(every_run[0])) if every_run else []
    return list(last_failures(workspace))[:1] or started[-1:]


def follow(workspace: Workspace, run: Path, step: str) -> Iterator[bytes]:
    """Yield a log in pieces, until its step has ended."""
    is_the_last_run = run == runs(workspace)[0]
    with open(log_path(run, step), "rb") as log:
        while True:
            is_running = is_the_last_run and current_run(workspace) and step_verdicts(run).get(step) == "running"
            yield from iter(lambda: log.read(CHUNK), b"")
            if not is_running:
                return
            time.sleep(_POLL_SECONDS)


def follow_run(workspace: Workspace, run: Path) -> Iterator[bytes]:
    """Yield the logs of the running steps and of all later ones, one after the other, until the run has ended."""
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
