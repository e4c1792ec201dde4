"""Shares one budget of CPUs and memory among all the steps of a run."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from npubuild.recipe.model import MemoryNeed


class JobPool:
    def __init__(self, cpus: int, gib: float) -> None:
        self._total = (cpus, gib)
        self._cpus, self._gib = cpus, gib
        self._changed = threading.Condition()

    @contextmanager
    def lease(self, need: MemoryNeed | None) -> Iterator[int]:
        """Reserve jobs for a step, and yield their number. A light step takes none, and never waits."""
        if need is None:
            yield min(self._total[0], 4)
            return
        wanted = max(1, jobs_that_fit(*self._total, need))
        with self._changed:
            # A step keeps its job count to the end, so a small share now would cost more than waiting.
            self._changed.wait_for(
                lambda: self._cpus == self._total[0] or 2 * jobs_that_fit(self._cpus, self._gib, need) >= wanted
            )
            jobs = max(1, jobs_that_fit(self._cpus, self._gib, need))
            gib = jobs * need.per_job + need.reserve
            self._cpus, self._gib = self._cpus - jobs, self._gib - gib
        try:
            yield jobs
        finally:
            with self._changed:
                self._cpus, self._gib = self._cpus + jobs, self._gib + gib
                self._changed.notify_all()


def jobs_that_fit(cpus: int, gib: float, need: MemoryNeed) -> int:
    return max(0, int(min(cpus, (gib - need.reserve) / need.per_job)))
