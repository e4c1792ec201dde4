"""`npubuild logs [STEP]`."""

import sys

from npubuild.cli.arguments import Call
from npubuild.errors import Problem
from npubuild.session import logs


def main(call: Call) -> None:
    project, name = call.open_project(), call.one_name("")
    workspace = project.workspace
    if name:
        steps = project.plan.expand(name)
    else:
        notable = logs.notable_step(workspace)
        steps = [notable] if notable else []
    found = logs.last_runs_of(workspace, steps)
    if not found:
        what = f"{name} has not run here yet" if name else "no step has run here yet"
        raise Problem(what, fix=f"`{call.program} list` shows the steps.")
    for step, run in found.items():
        for piece in logs.follow(workspace, run, step):
            sys.stdout.buffer.write(piece)
            sys.stdout.flush()
