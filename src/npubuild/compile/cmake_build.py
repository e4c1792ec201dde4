"""Does what `make` does in a CMake build folder, in a better order.

All objects of all targets compile at once, with the commands that CMake wrote. Targets that need none of them run
beside that. Then make links.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from npubuild.compile import objects, unity
from npubuild.compile.pool import Pool, slowest_first
from npubuild.compile.setup import Launcher
from npubuild.compile.targets import Targets, name_of
from npubuild.errors import Problem

_NOT_MADE_YET = b"No such file or directory"


class CMakeBuild:
    def __init__(self, launcher: Launcher, jobs: int, debugged: Collection[Path] = ()) -> None:
        """The launcher must be installed. The `debugged` sources are compiled with -O0 -g."""
        self._launcher, self._build, self._jobs = launcher, launcher.build, jobs
        self._targets = Targets(self._build)
        self._units, left_to_make = objects.read_units(self._build, self._targets.in_order, launcher.macros, debugged)
        self._compiling_targets = {unit.target for unit in self._units} | left_to_make
        self.compiles_everything = not left_to_make
        self._stop = threading.Event()
        # Each target's name, after those that it needs. Empty if this folder is not one that can be led.
        self.targets = {name_of(target): target for target in self._targets.in_order}
        self.sources = {unit.source for unit in self._units}

    def targets_to_link(self) -> set[str]:
        """Those that a missing object goes into."""
        compiling = {unit.target for unit in objects.missing(self._units)}
        return {name_of(linker) for target in compiling for linker in self._targets.linkers_of(target)}

    def is_independent(self, name: str) -> bool:
        """Whether a target has no object of its own, and needs no target that has."""
        involved = {self.targets[name], *self._targets.needed_by(self.targets[name])}
        return involved.isdisjoint(self._compiling_targets)

    def has_objects_newer_than(self, name: str, product: Path) -> bool:
        made = [unit.made for unit in self._units if self.targets[name] in self._targets.linkers_of(unit.target)]
        return not product.exists() or any(each.stat().st_mtime_ns >= product.stat().st_mtime_ns for each in made)

    def compile(
        self,
        seconds: Mapping[Path, float],
        in_batches_but_for: Collection[Path] | None = None,
        beside: Mapping[str, Callable[[], None]] | None = None,
    ) -> None:
        """Compiles the missing objects. `beside` has independent targets, each with the function that makes it.

        One of those may write a header, so with them, a missing header is no failure: call this again afterwards.
        """
        units = objects.missing(self._units)
        batches = [[unit] for unit in units]
        if in_batches_but_for is not None and units:
            batches = unity.batches(units, in_batches_but_for, self._jobs)
        others = dict(beside or {})
        ended = {name: threading.Event() for name in others}
        with ThreadPoolExecutor(len(others) + 1) as threads:
            runs = [threads.submit(self._run_beside, name, others[name], ended) for name in others]
            failure = Pool(self._build, self._jobs, self._stop).compile(slowest_first(batches, seconds))
            has_failed = failure is not None and not self._stop.is_set() and not (others and _NOT_MADE_YET in failure)
            if has_failed:
                sys.stdout.buffer.write(failure or b"")
                sys.stdout.flush()
                self._stop_everything()
        self._launcher.resume()
        if has_failed:
            raise Problem("a file did not compile")
        for run in runs:
            run.result()

    def make(self, name: str) -> None:
        """Links one target or runs its commands, without those that it needs and without CMake's scan for includes."""
        target = self.targets[name]
        command = ["make", f"-j{self._jobs}", "-f", f"{target}/build.make", f"{target}/build"]
        print(f"$ {' '.join(command)}\n", end="", flush=True)
        # These are up to date, whatever the times of their sources say.
        done = [
            f"--new-file={os.path.relpath(unit.made, self._build)}" for unit in self._units if unit.target == target
        ]
        if status := subprocess.call([*command, *done], cwd=self._build):
            raise Problem(f"make exited with status {status} for the target {name}")

    def _run_beside(self, name: str, make: Callable[[], None], ended: Mapping[str, threading.Event]) -> None:
        try:
            for needed in self._needed(name, ended):
                ended[needed].wait()
            if not self._stop.is_set():
                make()
        except BaseException:
            if not self._stop.is_set():  # else it has only been stopped
                self._stop_everything()
                raise
        finally:
            ended[name].set()

    def _needed(self, name: str, among: Collection[str]) -> Sequence[str]:
        return [needed for needed in map(name_of, self._targets.needed_by(self.targets[name])) if needed in among]

    def _stop_everything(self) -> None:
        self._stop.set()
        self._launcher.stop()
