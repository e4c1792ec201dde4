"""One run per workspace."""

import fcntl
import os
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from npubuild.errors import Problem
from npubuild.redact import redact
from npubuild.workspace import Workspace


def current_run(workspace: Workspace) -> str:
    """Who is running here, or nothing. It takes no lock, so it cannot turn a run away."""
    path = workspace.state / "holder"
    if not path.exists():
        return ""
    with open(workspace.state / "workers") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return path.read_text(errors="replace")
    return ""


@contextmanager
def workspace_lock(workspace: Workspace) -> Iterator[int]:
    """Yields a descriptor for the steps' processes to inherit: the next run waits until the last of them is dead."""
    workspace.state.mkdir(parents=True, exist_ok=True)
    with open(workspace.state / "workers", "a") as steps, open(workspace.state / "holder", "ab+") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Problem(
                f"another run holds this workspace: {current_run(workspace) or 'it has just started'}",
                where=workspace.root,
                fix="Follow it with `npubuild logs`, stop it, or use another workspace=DIR.",
            ) from None
        file.truncate(0)
        command = redact(shlex.join([os.path.basename(sys.argv[0]), *sys.argv[1:]]))
        file.write(os.fsencode(f"pid {os.getpid()} on {os.uname().nodename}, since {time.ctime()} ({command})"))
        file.flush()
        fcntl.flock(steps, fcntl.LOCK_EX)
        yield steps.fileno()
