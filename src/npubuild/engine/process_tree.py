"""The processes of a step. They are found by session, since ninja gives each child a process group of its own."""

import os
import signal
import time
from contextlib import suppress


def members(session: int) -> list[int]:
    """The live processes of a session but for its leader, and their descendants that left it."""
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
    """Returns how many took the signal: one under sudo may not."""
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
    """Files that these processes have open to write, logs opened to append aside."""
    found = set()
    for pid in pids:
        with suppress(OSError):
            for descriptor in os.listdir(f"/proc/{pid}/fd"):
                with open(f"/proc/{pid}/fdinfo/{descriptor}") as info:
                    flags = next(int(line.split()[1], 8) for line in info if line.startswith("flags:"))
                if flags & os.O_ACCMODE != os.O_RDONLY and not flags & os.O_APPEND:
                    found.add(os.readlink(f"/proc/{pid}/fd/{descriptor}"))
    return found
