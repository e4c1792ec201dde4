"""`npubuild logs [STEP]`."""

import sys
from collections.abc import Iterable

from npubuild.cli.arguments import Call
from npubuild.engine.workspace_lock import current_run
from npubuild.errors import Problem
from npubuild.session import logs


def main(call: Call) -> None:
    project, name = call.open_project(), call.one_name("")
    workspace = project.workspace
    if not name and (holder := current_run(workspace)) and holder.run:
        _write(logs.follow_run(workspace, holder.run))
        return
    if name:
        steps = project.plan.expand(name)
    else:
        notable = logs.notable_step(workspace)
        steps = [notable] if notable else []
    found = logs.last_runs_of(workspace, steps)
    if not found:
        what = f"{name} has not run here yet" if name else "no step has run here yet"
        raise Problem(what, fix="`npubuild list` shows the steps.")
    for step, run in found.items():
        _write(logs.follow(workspace, run, step))


def _write(pieces: Iterable[bytes]) -> None:
    for piece in pieces:
        sys.stdout.buffer.write(piece)
        sys.stdout.flush()
