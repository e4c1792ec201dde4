"""Allows one run per workspace. Other commands can see it, and ask it to stop."""

import fcntl
import os
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from npubuild.core import Problem, msg
from npubuild.core.layout import Workspace
from npubuild.core.redact import redact


class Holder(NamedTuple):
    who: str
    # A hash of what it was asked to build, or nothing for a command that builds nothing.
    purpose: str
    # Its folder of logs, once it has one.
    run: Path | None


class WorkspaceBusy(Problem):
    pass


def current_run(workspace: Workspace) -> Holder | None:
    """Return the current run, if any. This takes no lock, so it cannot turn a run away."""
    path = workspace.state / "holder"
    if not path.exists():
        return None
    with open(workspace.state / "workers") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            who, purpose, run, *_ = [*path.read_text(errors="replace").split("\n"), "", ""]
            return Holder(_describe(who), purpose, workspace.logs / run if run else None) if who else None
    return None


def _describe(who: str) -> str:
    """Turn the holder's first line into a message, which the reader shows in its own language."""
    fields = who.split("\t")
    return msg("pid {0} on {1}, since {2} ({3})", *fields) if len(fields) == 4 else who


@contextmanager
def workspace_lock(workspace: Workspace, purpose: str = "") -> Iterator[int]:
    """Lock the workspace, and yield a descriptor. Steps inherit it, so the next run waits until all are dead."""
    workspace.state.mkdir(parents=True, exist_ok=True)
    with open(workspace.state / "workers", "a") as steps, open(workspace.state / "holder", "ab+") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            holder = current_run(workspace)
            raise WorkspaceBusy(
                msg("another run holds this workspace: {0}", holder.who if holder else msg("it has just started")),
                where=workspace.root,
                fix=msg("Follow it with `{program} logs`, end it with `{program} stop`, or use another workspace=DIR."),
            ) from None
        file.truncate(0)
        _stop_file(workspace).unlink(missing_ok=True)
        program = os.path.basename(sys.argv[0]).replace("__main__.py", "npubuild")
        command = " ".join(redact(shlex.join([program, *sys.argv[1:]])).split())
        who = "\t".join([str(os.getpid()), os.uname().nodename, time.strftime("%Y-%m-%d %H:%M:%S"), command])
        file.write(os.fsencode(f"{who}\n{purpose}\n"))
        file.flush()
        fcntl.flock(steps, fcntl.LOCK_EX)
        yield steps.fileno()


def announce_run(workspace: Workspace, run: Path) -> None:
    """Publish the folder of the run that holds the lock."""
    with open(workspace.state / "holder", "a") as file:
        file.write(f"{run.name}\n")


def ask_to_stop(workspace: Workspace) -> None:
    """Ask the run to stop by writing a file. Unlike a signal, that also reaches a run in another container."""
    _stop_file(workspace).touch()


def is_asked_to_stop(workspace: Workspace) -> bool:
    return _stop_file(workspace).exists()


def _stop_file(workspace: Workspace) -> Path:
    return workspace.state / "stop"
