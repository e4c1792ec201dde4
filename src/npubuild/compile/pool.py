"""Compiles objects side by side, the slowest first."""

import os
import shlex
import shutil
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path

from npubuild import step
from npubuild.compile import unity
from npubuild.compile.command import DEPENDENCY_SUFFIX
from npubuild.compile.objects import Unit, write_receipts

# Sources that are compiled as one file. Most have one member.
Batch = Sequence[Unit]


def slowest_first(batches: Sequence[Batch], seconds: Mapping[Path, float]) -> list[Batch]:
    """By the times of an earlier build. Where those do not tell, the larger source comes first."""
    usual = sum(seconds.values()) / len(seconds) if seconds else 0

    def cost(batch: Batch) -> tuple[float, int]:
        expected = sum(seconds.get(unit.source, usual) for unit in batch)
        return expected, sum(unit.source.stat().st_size for unit in batch)

    return sorted(batches, key=cost, reverse=True)


class Pool:
    def __init__(self, build: Path, jobs: int, stop: threading.Event) -> None:
        self._build, self._jobs, self._stop = build, jobs, stop

    def compile(self, batches: Sequence[Batch]) -> bytes | None:
        """Returns the output of the first compile that fails. After that, or when `stop` is set, no more start."""
        waiting, done, total = list(batches), 0, sum(map(len, batches))
        running: dict[Future[tuple[int, bytes]], Batch] = {}
        failure = None
        step.progress(done, total)
        with ThreadPoolExecutor(self._jobs) as threads:
            while True:
                while waiting and len(running) < self._jobs and failure is None and not self._stop.is_set():
                    batch = waiting.pop(0)
                    running[threads.submit(self._compile, batch)] = batch
                if not running:
                    return failure
                for ended in wait(running, return_when=FIRST_COMPLETED).done:
                    batch, (status, output) = running.pop(ended), ended.result()
                    if not status:
                        done += len(batch)
                        self._report(batch, output, done, total)
                    elif len(batch) > 1:
                        print(f"{batch[0].source.name} and {len(batch) - 1} more do not compile as one file")
                        waiting[:0] = unity.after_failure(batch, output)
                    elif failure is None:
                        failure = output

    def _report(self, batch: Batch, output: bytes, done: int, total: int) -> None:
        lines = "".join(f"Building object {os.path.relpath(unit.made, self._build)}\n" for unit in batch)
        sys.stdout.buffer.write(os.fsencode(lines) + output)
        sys.stdout.flush()
        step.progress(done, total)

    def _compile(self, batch: Batch) -> tuple[int, bytes]:
        first, *others = batch
        source = unity.write_source(batch, self._build / "npubuild/unity") if others else first.source
        status, output = _run(first, f"-c {shlex.quote(str(source))}", first.made)
        if not status and others:  # the first object holds the code of all, and the link still names the others
            status, output = _run(first, f"-c -x c++ {os.devnull}", others[0].made)
        if status:
            return status, output
        for unit in others:
            if unit is not others[0]:
                shutil.copyfile(others[0].made, unit.made)
            shutil.copyfile(f"{first.made}{DEPENDENCY_SUFFIX}", f"{unit.made}{DEPENDENCY_SUFFIX}")
        write_receipts(batch)
        return status, output


def _run(unit: Unit, ending: str, made: Path) -> tuple[int, bytes]:
    made.parent.mkdir(parents=True, exist_ok=True)
    command = f"{unit.command} -o {shlex.quote(os.path.relpath(made, unit.folder))} {ending}"
    done = subprocess.run(command, shell=True, cwd=unit.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return done.returncode, done.stdout
