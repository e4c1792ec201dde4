"""Times long commands in short turns, so that a slow spell of a shared machine meets them all alike."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from npubuild.engine.process_tree import send


def _pause(pid):
    """Stops a process and its descendants, parents first, so that none is born unseen. Returns them."""
    paused = []
    with suppress(ProcessLookupError, FileNotFoundError):
        os.kill(pid, signal.SIGSTOP)
        paused.append(pid)
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in listing.read_text().split():
                paused += _pause(int(child))
    return paused


def in_turns(*sides):
    """Each side is a function that starts a process, and the seconds of its turn. Returns the seconds each ran for."""
    seconds, processes, paused = [0.0] * len(sides), {}, {}
    running = list(range(len(sides)))
    try:
        while running:
            side = running.pop(0)
            start, turn = sides[side]
            started = time.monotonic()
            send(paused.pop(side, []), signal.SIGCONT)
            process = processes[side] = processes.get(side) or start()
            try:
                if process.wait(turn):
                    raise subprocess.CalledProcessError(process.returncode, process.args)
            except subprocess.TimeoutExpired:
                paused[side] = _pause(process.pid)
                running.append(side)
            seconds[side] += time.monotonic() - started
    finally:
        for pids in paused.values():
            send(pids, signal.SIGCONT)
    return seconds
