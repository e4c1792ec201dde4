"""Does what `make` does in a CMake build folder, in a better order.

All objects of all targets compile at once, with the commands that make says it would run. Targets that need none of
them run beside that. Then make links each target.
"""

import os
import shlex
import subprocess
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from npubuild import step
from npubuild.compile import unity
from npubuild.compile.launcher import Launcher
from npubuild.compile.missing import Missing
from npubuild.compile.parts import parts_of
from npubuild.compile.pool import Pool
from npubuild.compile.targets import Targets, Unit, name_of
from npubuild.core import Problem, msg
from npubuild.stages.reuse import Stage, Stages, print_line
from npubuild.stages.states import READ, VARIABLE
from npubuild.stages.trace import Trace
from npubuild.stages.watch import Call, run_plainly


class CommandFailed(Problem):
    def __init__(self, what: str, output: bytes) -> None:
        super().__init__(what)
        self.output = output


class CMakeBuild:
    def __init__(
        self,
        launcher: Launcher,
        jobs: int,
        debugged: Collection[Path] = (),
        make: Call | None = None,
        stages: Stages | None = None,
    ) -> None:
        """The launcher must be installed. The `debugged` sources are compiled with -O0 -g.

        `make` is the program and its environment, as the build has called it. With `stages`, each target is one.
        """
        self._launcher, self._build, self._jobs, self._stages = launcher, launcher.build, jobs, stages
        self._make = make or Call(["make"], str(self._build), dict(os.environ))
        self._targets, self._debugged = Targets(self._build), debugged
        # By its key.
        self._units: dict[str, Unit] = {}
        for target in self._targets.in_order:
            for unit in self._targets.units_of(target, self._make, launcher.real_words):
                if unit.source in debugged:
                    unit = unit._replace(call=unit.call._replace(words=[*unit.call.words, "-O0", "-g"]))
                self._units[launcher.compiler.key_of(unit.call)] = unit
        # Each target's name, after those that it needs. Empty if this folder is not one that can be led.
        self.targets = {name_of(target): target for target in self._targets.in_order}
        self.sources = {unit.source for unit in self._units.values()}
        self._missing = Missing(launcher, self._units)
        # Whether a large source may be compiled in parts.
        self.may_split: Callable[[Path], bool] = lambda _: False

    def build_all(self, seconds: Mapping[Path, float], in_batches: bool) -> None:
        alone = self._edited_sources() if in_batches else None
        beside = {name: partial(self.make, name) for name in self.targets if self.is_independent(name)}
        step.begin_stage(msg("compile"))
        self.compile(seconds, alone, beside, is_ahead=True)
        step.parallel_parts(
            {os.path.relpath(path, self._build.parent): took for path, took in self._launcher.times().items()}
        )
        step.begin_stage(msg("link"))
        for name, target in self.targets.items():
            if name not in beside:
                if generated := self._targets.generated_for(target):
                    self._run(f"{name}-sources", target, generated)
                # Another target may have written a header meanwhile.
                self._compile([key for key, unit in self._units.items() if unit.target == target], seconds, alone)
                self.make(name)

    def is_independent(self, name: str) -> bool:
        """Whether a target has no object of its own, and needs no target that has."""
        involved = [self.targets[name], *self._targets.needed_by(self.targets[name])]
        return not any(map(self._targets.objects_of, involved))

    def compile(
        self,
        seconds: Mapping[Path, float],
        in_batches_but_for: Collection[Path] | None = None,
        beside: Mapping[str, Callable[[], None]] | None = None,
        is_ahead: bool = False,
    ) -> None:
        """Compiles the missing objects. `beside` has independent targets, each with the function that makes it.

        One of those may write a header. So with them, a file that does not compile is no failure yet: call this again.
        """
        others = beside or {}
        ended = {name: threading.Event() for name in others}
        try:
            with ThreadPoolExecutor(len(others) + 1) as threads:
                runs = [threads.submit(self._run_beside, name, others[name], ended) for name in others]
                self._compile(list(self._units), seconds, in_batches_but_for, may_fail=is_ahead or bool(others))
        finally:
            self._launcher.resume()
        for run in runs:
            run.result()

    def make(self, name: str) -> None:
        """Links one target or runs its commands, without those that it needs and without CMake's scan for includes."""
        target = self.targets[name]
        # These are up to date, whatever the times of their sources say.
        done = [os.path.relpath(unit.made, self._build) for unit in self._units.values() if unit.target == target]
        self._run(name, target, [f"{target}/build"], [f"--new-file={made}" for made in done])

    def _run(self, name: str, target: str, goals: Sequence[str], more: Sequence[str] = ()) -> None:
        words = [*self._make.words, f"-j{self._jobs}", "-f", f"{target}/build.make", *goals]
        call = self._make._replace(words=[*words, *more])
        announce = partial(print_line, os.fsencode(f"$ {shlex.join(words)}\n"))
        if self._stages:
            status, output = self._stages.run(Stage(name, call, announce=announce))
        else:
            announce()
            status, output = subprocess.call(call.words, cwd=call.folder, env=call.env), b""
        if status:
            raise CommandFailed(msg("make exited with status {0} for the target {1}", status, name), output)

    def _edited_sources(self) -> set[Path]:
        """A file that is being edited stays out of the batches, so that its next edit costs only itself."""
        exact = [self._launcher.compiler.exact_key_of(unit.call) for unit in self._units.values()]
        states, seen = self._launcher.watcher.states, self._launcher.objects.seen_by([*self._units, *exact])
        names = {source: READ + states.portable(str(source)) for source in self.sources}
        return {source for source, name in names.items() if name in seen and not states.holds(name, seen[name])}

    def _compile(
        self, keys: Sequence[str], seconds: Mapping[Path, float], alone: Collection[Path] | None, may_fail: bool = False
    ) -> None:
        missing = self._missing.among([self._units[key] for key in keys])
        # A source that is not there yet is one that make writes.
        units = [unit for unit in missing if unit.source.exists() or not may_fail]
        known = filter(None, (self._launcher.compiler.known_failure(unit.call) for unit in units))
        failure = next((each.output for each in known), None)
        if units and failure is None:
            failure = self._compile_with_parts(units, seconds, alone)
        self._launcher.objects.save()
        if failure is not None and not may_fail:
            print_line(failure)
            raise CommandFailed(msg("a file did not compile"), failure)

    def _compile_with_parts(
        self, units: list[Unit], seconds: Mapping[Path, float], alone: Collection[Path] | None
    ) -> bytes | None:
        """Returns the output of the first compile that fails."""
        folder = self._build / "npubuild/parts"
        splits = [(unit, parts) for unit in units if self.may_split(unit.source) and (parts := parts_of(unit, folder))]
        whole = [unit for unit in units if all(unit is not each for each, _ in splits)]
        batches = [[unit] for unit in whole]
        if alone is not None and whole:
            batches = unity.batches(whole, {*alone, *self._debugged}, self._jobs)
        batches += [[part] for part in self._missing.among([part for _, parts in splits for part in parts])]
        failure = Pool(self._launcher, self._jobs, batches, seconds).compile(self._missing.say_why_so_many)
        if failure is None:
            unjoined = [unit for unit, parts in splits if not self._join(unit, parts)]
        elif any(os.fsencode(unit.source) in failure for unit, _ in splits):  # only the whole file has the right lines
            unjoined = self._missing.among(units)
        else:
            return failure
        return Pool(self._launcher, self._jobs, [[unit] for unit in unjoined], seconds).compile() if unjoined else None

    def _join(self, unit: Unit, parts: Sequence[Unit]) -> bool:
        objects, compiler, states = self._launcher.objects, self._launcher.compiler, self._launcher.watcher.states
        keys = [compiler.key_of(part.call) for part in parts]
        unit.made.unlink(missing_ok=True)
        words = [unit.call.words[0], "-r", "-nostdlib", "-o", str(unit.made), *(str(part.made) for part in parts)]
        if (
            objects.blind
            or not all(map(objects.is_free_of_stamps, keys))
            or run_plainly(unit.call._replace(words=words))[0]
        ):
            return False
        seen, key = objects.seen_by(keys), compiler.key_of(unit.call)
        names = {*seen, READ + states.portable(str(unit.source.resolve()))}
        saw = {name: states.of(name) for name in names if name[0] != VARIABLE}
        saw |= {name: state for name, state in seen.items() if name[0] == VARIABLE}
        objects.put(key, Trace(saw, {READ + states.portable(str(unit.made.resolve())): ""}), "")
        objects.note_parts(key, keys)
        return True

    def _run_beside(self, name: str, make: Callable[[], None], ended: Mapping[str, threading.Event]) -> None:
        stopping = self._launcher.compiler.stopping
        try:
            for needed in map(name_of, self._targets.needed_by(self.targets[name])):
                if needed in ended:
                    ended[needed].wait()
            if not stopping.is_set():
                make()
        except BaseException:
            if not stopping.is_set():  # else it has only been stopped
                self._launcher.stop()
                raise
        finally:
            ended[name].set()
