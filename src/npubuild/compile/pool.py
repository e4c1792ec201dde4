"""Compiles objects side by side, the slowest first, and says how long that will take."""

import os
import shutil
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path

from npubuild import step
from npubuild.compile import unity
from npubuild.compile.command import Command
from npubuild.compile.launcher import Launcher
from npubuild.compile.targets import Unit
from npubuild.stages.reuse import print_line
from npubuild.stages.states import READ
from npubuild.stages.trace import Trace
from npubuild.stages.watch import Call, Watched, run_plainly

# A rough figure: the headers cost about as much as this many bytes of the source's own code.
_BYTES_FOR_HEADERS = 12_000
# The slowest files come first, and their times say little of the rest.
_TELLING_SHARE = 0.1
_RECENT_FILES = 60


def expected_costs(sources: Iterable[Path], earlier_seconds: Mapping[Path, float]) -> dict[Path, float]:
    """By the times of an earlier build. Where those do not tell, by size."""
    by_size = {source: 1 + source.stat().st_size / _BYTES_FOR_HEADERS for source in sources}
    timed = by_size.keys() & earlier_seconds.keys()
    scale = sum(earlier_seconds[each] for each in timed) / sum(by_size[each] for each in timed) if timed else 1
    return {source: earlier_seconds.get(source) or cost * scale for source, cost in by_size.items()}


class Estimate:
    def __init__(self, jobs: int) -> None:
        self._jobs, self._done = jobs, 0
        # The cost and the seconds of each.
        self._recent = deque[tuple[float, float]](maxlen=_RECENT_FILES)

    def add(self, cost: float, seconds: float) -> None:
        self._recent.append((cost, seconds))
        self._done += 1

    def seconds_left(self, waiting: list[float], running: list[tuple[float, float]]) -> float | None:
        """From the costs of those that wait, and the cost and the start of those that run."""
        if not waiting or self._done < max(_TELLING_SHARE * (self._done + len(waiting)), self._jobs):
            return None
        pace = sum(seconds for _, seconds in self._recent) / (sum(cost for cost, _ in self._recent) or 1)
        rests = [max(cost * pace - (time.monotonic() - began), 0) for cost, began in running]
        return max([(sum(waiting) * pace + sum(rests)) / self._jobs, *rests])


# Sources that are compiled as one file. Most have one member.
Batch = Sequence[Unit]


class Pool:
    def __init__(self, launcher: Launcher, jobs: int, batches: Sequence[Batch], seconds: Mapping[Path, float]) -> None:
        """`seconds` are the times of an earlier build."""
        self._launcher, self._compiler, self._jobs = launcher, launcher.compiler, jobs
        self._costs = expected_costs((unit.source for batch in batches for unit in batch), seconds)
        self.waiting = sorted(batches, key=self._cost_of, reverse=True)
        self._done, self._total = 0, sum(map(len, batches))

    def compile(self, before_compiling: Callable[[list[Unit]], None] = lambda _: None) -> bytes | None:
        """Returns the output of the first compile that fails. After that, or when the build stops, no more start."""
        with ThreadPoolExecutor(self._jobs) as threads:
            # All that the cache has comes first, so that the rest can be planned.
            batches, self.waiting = self.waiting, []
            for batch, found in zip(batches, threads.map(self._find, batches), strict=True):
                if found:
                    self._report("taken from the cache:", batch, found.output, None)
                else:
                    self.waiting.append(batch)
            before_compiling([unit for batch in self.waiting for unit in batch])
            if self._launcher.is_dev and self._compiler.headers:
                self._compiler.headers.expect(batch[0].call for batch in self.waiting)
            return self._compile_the_rest(threads)

    def _compile_the_rest(self, threads: ThreadPoolExecutor) -> bytes | None:
        running: dict[Future[Watched], tuple[Batch, float]] = {}
        failure, estimate = None, Estimate(self._jobs)
        step.progress_with_estimate(self._done, self._total, None)
        while True:
            while self.waiting and len(running) < self._jobs and failure is None:
                batch = self.waiting.pop(0)
                running[threads.submit(self._compile, batch)] = batch, time.monotonic()
            if not running:
                return failure
            for ended in wait(running, return_when=FIRST_COMPLETED).done:
                (batch, began), done = running.pop(ended), ended.result()
                if not done.status:
                    estimate.add(self._cost_of(batch), time.monotonic() - began)
                    others = [(self._cost_of(other), since) for other, since in running.values()]
                    seconds_left = estimate.seconds_left([*map(self._cost_of, self.waiting)], others)
                    self._report("Building object", batch, done.output, seconds_left)
                elif len(batch) > 1 and not self._compiler.stopping.is_set():
                    print(f"{batch[0].source.name} and {len(batch) - 1} more do not compile as one file")
                    self.waiting[:0] = unity.after_failure(batch, done.output)
                elif failure is None:
                    failure = done.output

    def _cost_of(self, batch: Batch) -> float:
        return sum(self._costs[unit.source] for unit in batch)

    def _report(self, label: str, batch: Batch, output: bytes, seconds_left: float | None) -> None:
        lines = "".join(f"{label} {os.path.relpath(unit.made, self._launcher.build)}\n" for unit in batch)
        print_line(os.fsencode(lines) + output)
        self._done += len(batch)
        step.progress_with_estimate(self._done, self._total, seconds_left)

    def _find(self, batch: Batch) -> Watched | None:
        found = self._compiler.find(self._call_for(batch))
        return self._finish(batch, *found) if found else None

    def _compile(self, batch: Batch) -> Watched:
        return self._finish(batch, *self._compiler.run(self._call_for(batch)))

    def _call_for(self, batch: Batch) -> Call:
        batch[0].made.parent.mkdir(parents=True, exist_ok=True)
        return unity.call_for(batch, self._launcher.build)

    def _finish(self, batch: Batch, done: Watched, is_stamped: bool) -> Watched:
        if done.status:
            return done
        first, *others = batch
        if others:  # the first object holds the code of all, and the link still names the others
            empty = others[0].made.with_suffix(".empty")
            words = [*Command(first.call.words).flags, "-c", "-x", "c++", os.devnull, "-o", str(empty)]
            run_plainly(first.call._replace(words=words))
            for unit in others:
                unit.made.unlink(missing_ok=True)
                shutil.copyfile(empty, unit.made)
            empty.unlink()
        keys, states = [self._compiler.key_of(unit.call) for unit in batch], self._launcher.watcher.states
        for key, unit in zip(keys, batch, strict=True):
            made = done.trace.made if unit is first else {READ + states.portable(str(unit.made.resolve())): ""}
            stamps = self._compiler.stamps_of(unit.call) if is_stamped else ""
            trace = Trace(done.trace.saw, made, blind=done.trace.blind)
            self._launcher.objects.put(key, trace, stamps, keys if others else ())
        return done
