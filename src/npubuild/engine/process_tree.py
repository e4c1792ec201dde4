"""Finds the processes of a step by their session, since ninja gives each child its own process group."""

import os
import signal
import time
from contextlib import suppress


def members(session: int) -> list[int]:
    """List the live processes of a session, except its leader, and their descendants that have left it."""
    parents, found = {}, set()
    for pid in (int(name) for name in os.listdir("/proc") if name.isdecimal()):
        with suppress(OSError, ValueError), open(f"/proc/{pid}/stat", "rb") as file:
            state, parent, _, its_session = file.read().rpartition(b")")[2].split()[:4]
            if state != b"Z":
                parents[pid] = int(parent)
                if int(its_session) == session:
                    found.add(pid)
    while strays := {pid for pid, parent in parents.items() if parent in found} - found:
        found |= strays
    return sorted(found - {session})


def send(pids: list[int], number: int) -> int:
    """Signal processes, and return how many got the signal. One under sudo may not."""
    reached = 0
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)
            reached += 1
    return reached


def kill_all(session: int, spare: int = 0) -> None:
    deadline = time.monotonic() + 10
    while send([pid for pid in members(session) if pid != spare], signal.SIGKILL) and time.monotonic() < deadline:
        time.sleep(0.005)


def files_being_written(pids: list[int]) -> set[str]:
    """List the files that these processes have open for writing, except logs that are open for appending."""
    found = set()
    for pid in pids:
        with suppress(OSError):
            for descriptor in os.listdir(f"/proc/{pid}/fd"):
                with open(f"/proc/{pid}/fdinfo/{descriptor}") as info:
                    flags = next(int(line.split()[1], 8) for line in info if line.startswith("flags:"))
                if flags & os.O_ACCMODE != os.O_RDONLY and not flags & os.O_APPEND:
                    found.add(os.readlink(f"/proc/{pid}/fd/{descriptor}"))
    return found
