"""`npubuild logs [STEP]`: prints a log, and follows it while its step runs."""

import shutil
import sys
import time
from pathlib import Path

from npubuild.cli.call import Call
from npubuild.cli.project import Project
from npubuild.engine.events import log_path, read_events, runs
from npubuild.engine.hold import holder
from npubuild.errors import Problem
from npubuild.plan.workspace import Workspace


def main(call: Call) -> None:
    project = Project(call)
    workspace, name = project.workspace, call.one_name("")
    everything = runs(workspace)
    steps = project.plan.expand(name) if name else [notable_step(run) for run in everything[:1]]
    found = {step: run for step in steps for run in [r for r in everything if log_path(r, step).exists()][:1]}
    if not found:
        raise Problem(
            f"{name or 'no step'} has {'not ' * bool(name)}run here yet", fix=f"`{call.program} list` shows the steps."
        )
    for step, run in found.items():
        with open(log_path(run, step), "rb") as log:
            while True:
                running = run == everything[0] and _is_running(workspace, run, step)
                shutil.copyfileobj(log, sys.stdout.buffer)
                sys.stdout.flush()
                if not running:
                    break
                time.sleep(0.3)


def _verdicts(run: Path) -> dict[str, str]:
    steps = (event for event in read_events(run) if event["event"] in ("start", "end"))
    return {event["step"]: event.get("verdict", "running") for event in steps}


def failed_steps(run: Path) -> list[str]:
    return [step for step, verdict in _verdicts(run).items() if verdict in ("failed", "running", "interrupted")]


def notable_step(run: Path) -> str:
    """The one that failed or still runs, else the last."""
    return [*failed_steps(run), *reversed(_verdicts(run)), ""][0]


def _is_running(workspace: Workspace, run: Path, step: str) -> bool:
    return bool(holder(workspace)) and _verdicts(run).get(step) == "running"
