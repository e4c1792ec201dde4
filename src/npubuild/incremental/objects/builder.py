"""Gets objects. There is one way to do that: first from the table, then from ccache, and last from the compiler."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path

from npubuild import step
from npubuild.incremental.objects.arguments import Unit
from npubuild.incremental.objects.compiler import Compiled, Compiler
from npubuild.incremental.objects.table import ObjectTable
from npubuild.incremental.tracing.watcher import TracedRun, print_bytes

# A rough figure: a source's headers cost about as much as this many bytes of its own code.
_BYTES_FOR_HEADERS = 12_000
# How GCC and Clang report a missing header.
_MISSING_FILE = re.compile(rb"fatal error: .*(No such file or directory|file not found)")


def expected_costs(sources: Iterable[Path], last_seconds: Mapping[Path, float]) -> dict[Path, float]:
    """Estimate each source's compile time: from an earlier build, or else from its size."""
    by_size = {source: 1 + source.stat().st_size / _BYTES_FOR_HEADERS for source in sources}
    timed = by_size.keys() & last_seconds.keys()
    scale = sum(last_seconds[each] for each in timed) / sum(by_size[each] for each in timed) if timed else 1
    return {source: last_seconds.get(source) or cost * scale for source, cost in by_size.items()}


class ObjectBuilder:
    """Holds the common logic. Each `Policy` names a subclass, which adds to it."""

    def __init__(self, compiler: Compiler, table: ObjectTable, build: Path, jobs: int) -> None:
        """Build in the folder `build`."""
        self.compiler, self.table, self.build, self.jobs = compiler, table, build, jobs
        # Tells whether another target is running, which may yet write a header.
        self.may_get_new_files: Callable[[], bool] = lambda: False
        self._planned: dict[str, Unit] = {}
        self._last_seconds: Mapping[Path, float] = {}

    def plan(self, units: Iterable[Unit], last_seconds: Mapping[Path, float]) -> None:
        """Announce all units that make would compile, with their times in an earlier build."""
        self._planned, self._last_seconds = self._by_key(units), last_seconds

    def get_one(self, unit: Unit) -> TracedRun:
        """Get the object of a compile that a wrapper has intercepted."""
        restored = self._restore(self._by_key([unit]))
        if restored and unit.object.exists():
            os.utime(unit.object)  # the caller has asked for a newer one
            return TracedRun(0, b"", self.table.trace_of(*restored.values()))
        return self._restore_from_ccache(unit) or self._compile_by_name(unit)

    def get_all(self, units: Sequence[Unit]) -> bytes | None:
        """Get many objects in parallel. Return the output of the first compile that fails."""
        missing = self._missing(units)
        failures = filter(None, (self.compiler.known_failure(unit.invocation) for unit in missing))
        failure = next((each.output for each in failures), None)
        if missing and failure is None:
            failure = self._get_missing(missing)
        self.table.save()
        return failure

    def finish(self) -> None:
        """Save what this build has learned about its objects."""
        self.table.save()

    def _by_key(self, units: Iterable[Unit]) -> dict[str, Unit]:
        return {self.compiler.key_of(unit.invocation): unit for unit in units}

    def _missing(self, units: Sequence[Unit]) -> list[Unit]:
        """Restore what the table has, and return the other units."""
        by_key = self._by_key(units)
        restored = self._restore(by_key) if units else {}
        return [unit for key, unit in by_key.items() if key not in restored]

    def _restore(self, units: Mapping[str, Unit]) -> dict[str, str]:
        """Put the table's up-to-date objects in place. Map the key of each such unit to the key of its entry."""
        self.table.retain(units)
        stale = self._stale_bits(units)
        return {
            key: key
            for key, unit in units.items()
            if self.table.restore(key, self.compiler.commit_text(unit.invocation), stale)
        }

    def _stale_bits(self, units: Mapping[str, Unit]) -> int:
        return self.table.stale_bits(units, next(iter(units.values())).invocation.env) if units else 0

    def _restore_from_ccache(self, unit: Unit) -> TracedRun | None:
        compiled = self.compiler.restore_from_ccache(unit.invocation)
        if not compiled:
            return None
        self._add_to_table(unit, compiled)
        return compiled.run

    def _compile(self, unit: Unit) -> TracedRun:
        compiled = self.compiler.compile(unit.invocation)
        if not compiled.run.status:
            self._add_to_table(unit, compiled)
        return compiled.run

    def _add_to_table(self, unit: Unit, compiled: Compiled) -> None:
        commit_text = self.compiler.commit_text(unit.invocation) if compiled.uses_commit else ""
        self.table.add(self.compiler.key_of(unit.invocation), compiled.run.trace, commit_text)

    def _get_missing(self, units: list[Unit]) -> bytes | None:
        for unit in units:
            unit.object.parent.mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor(self.jobs) as threads:
            # All cache hits come first, so that the precompiled headers can be planned for the rest.
            misses = []
            for unit, hit in zip(units, threads.map(self._restore_from_ccache, units), strict=True):
                if hit:
                    self._log("taken from the cache:", unit, hit.output)
                else:
                    misses.append(unit)
            self._before_compiling(misses)
            return self._compile_in_parallel(misses, threads) if misses else None

    def _compile_in_parallel(self, units: list[Unit], threads: ThreadPoolExecutor) -> bytes | None:
        """Compile the slowest first. After a failure, no more compiles start."""
        costs = expected_costs((unit.source for unit in units), self._last_seconds)
        waiting = sorted(units, key=lambda unit: costs[unit.source], reverse=True)
        running: dict[Future[TracedRun], Unit] = {}
        failure, files_done, cost_done, total_cost = None, 0, 0.0, sum(costs[unit.source] for unit in units)
        step.progress(0, len(units), share=0)
        while running or (waiting and failure is None):
            while waiting and len(running) < self.jobs and failure is None:
                unit = waiting.pop(0)
                running[threads.submit(self._compile_by_name, unit)] = unit
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                unit, done = running.pop(future), future.result()
                if not done.status:
                    self._log("Building object", unit, done.output)
                    files_done += 1
                    cost_done += costs[unit.source]
                    step.progress(files_done, len(units), share=cost_done / total_cost)
                elif failure is None:
                    failure = done.output
                    self._announce(failure)
        return failure

    def _compile_by_name(self, unit: Unit) -> TracedRun:
        with step.working_on(unit.source.name):
            return self._compile(unit)

    def _announce(self, failure: bytes) -> None:
        """Show an error now, since the largest files and the other targets may take many minutes yet."""
        may_pass_later = self.may_get_new_files() and _MISSING_FILE.search(failure)
        if not may_pass_later and not self.compiler.stopping.is_set():
            step.announce_failure(failure)

    def _before_compiling(self, units: Sequence[Unit]) -> None:
        """Prepare for the units that neither the table nor ccache has."""

    def _log(self, label: str, unit: Unit, output: bytes) -> None:
        print_bytes(os.fsencode(f"{label} {os.path.relpath(unit.object, self.build)}\n") + output)
