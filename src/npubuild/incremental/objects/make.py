"""Does the work of `make` in a CMake build folder, in a better order.

The objects of all targets compile at once. Targets that need no object run beside them. Then make links each target.
"""

import os
import shlex
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

from npubuild import step
from npubuild.core import msg
from npubuild.incremental.commands.runner import CommandFailed, Runner, ScriptCommand
from npubuild.incremental.objects.arguments import DEBUG_FLAGS, Unit
from npubuild.incremental.objects.builder import ObjectBuilder
from npubuild.incremental.objects.targets import CMakeTarget, read_targets, units_of
from npubuild.incremental.tracing.watcher import Invocation, print_bytes


class Make:
    def __init__(
        self,
        make: Invocation,
        builder: ObjectBuilder,
        runner: Runner,
        real_compilers: Mapping[str, list[str]],
        debug_sources: Collection[Path],
    ) -> None:
        """Read the targets in the folder of `make`. The `debug_sources` are compiled with -O0 -g."""
        self._make, self._builder, self._runner = make, builder, runner
        self._targets = read_targets(make)
        self._units: dict[str, list[Unit]] = {}
        for name, target in self._targets.items():
            units = units_of(target, make, real_compilers)
            self._units[name] = [_with_debug_flags(unit) if unit.source in debug_sources else unit for unit in units]
        self.units = [unit for units in self._units.values() for unit in units]

    def build_all(self, last_seconds: Mapping[Path, float]) -> None:
        self._builder.plan(self.units, last_seconds)
        independent = self._independent_targets()
        step.begin_stage(msg("compile"))
        self._compile_beside(independent)
        tree = self._builder.build.parent
        step.parallel_parts(
            {os.path.relpath(path, tree): took for path, took in self._builder.compiler.seconds().items()}
        )
        step.begin_stage(msg("link"))
        for name, target in self._targets.items():
            if name not in independent:
                if target.generated_files:
                    self._run(f"{name}-sources", target, target.generated_files)
                # Ask for the objects again: another target may have written a source or a header meanwhile.
                if (failure := self._builder.get_all(self._units[name])) is not None:
                    print_bytes(failure)
                    raise CommandFailed(msg("a file did not compile"), failure)
                self._make_target(target)

    def _independent_targets(self) -> dict[str, CMakeTarget]:
        """Return the targets that have no object, and depend on no target that has one."""
        independent: dict[str, CMakeTarget] = {}
        for name, target in self._targets.items():
            if not target.objects and target.dependencies <= independent.keys():
                independent[name] = target
        return independent

    def _compile_beside(self, independent: Mapping[str, CMakeTarget]) -> None:
        """Compile while the independent targets run. One may write a header, so a failed compile is no error yet."""
        runs: dict[str, Future[None]] = {}
        try:
            with ThreadPoolExecutor(len(independent) + 1) as threads:
                for name, target in independent.items():
                    runs[name] = threads.submit(self._make_after, target, [runs[each] for each in target.dependencies])
                self._builder.may_get_new_files = lambda: not all(run.done() for run in runs.values())
                self._builder.get_all([unit for unit in self.units if unit.source.exists()])
        finally:
            self._builder.compiler.stopping.clear()
        for run in runs.values():
            run.result()

    def _make_after(self, target: CMakeTarget, dependencies: Sequence[Future[None]]) -> None:
        stopping = self._builder.compiler.stopping
        wait(dependencies)
        try:
            if not stopping.is_set():
                self._make_target(target)
        except BaseException:
            if not stopping.is_set():  # otherwise another target's failure has caused this one
                stopping.set()
                raise

    def _make_target(self, target: CMakeTarget) -> None:
        """Link one target or run its commands, without its dependencies and without CMake's scan for includes."""
        # With --new-file, make takes each object for newer than its sources. So it links, and does not compile.
        objects = [os.path.relpath(unit.object, self._make.cwd) for unit in self._units[target.name]]
        self._run(target.name, target, [f"{target.folder}/build"], [f"--new-file={name}" for name in objects])

    def _run(self, name: str, target: CMakeTarget, goals: Sequence[str], unprinted: Sequence[str] = ()) -> None:
        argv = [*self._make.argv, f"-j{self._builder.jobs}", "-f", f"{target.folder}/build.make", *goals]
        announce = partial(print_bytes, os.fsencode(f"$ {shlex.join(argv)}\n"))
        with step.working_on(name):
            status, output = self._runner.run(
                ScriptCommand(name, self._make._replace(argv=[*argv, *unprinted]), announce=announce)
            )
        if status:
            raise CommandFailed(msg("make exited with status {0} for the target {1}", status, name), output)


def _with_debug_flags(unit: Unit) -> Unit:
    return unit._replace(invocation=unit.invocation._replace(argv=[*unit.invocation.argv, *DEBUG_FLAGS]))
