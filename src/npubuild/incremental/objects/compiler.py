"""Compiles one translation unit: on a distcc worker, with a precompiled header, or plainly.

The commit is in a -D on every command line. A compile is first tried with that macro and the date poisoned. If that
succeeds, the object is valid for every commit. Only a source that uses one of them is compiled with the real values.
"""

import os
import threading
import time
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from npubuild.core import msg
from npubuild.core.files import remove
from npubuild.incremental import DEBUG_OBJECT_CACHE_VERSION
from npubuild.incremental.objects.arguments import (
    DATE_VARIABLE,
    DEPENDENCY_SUFFIX,
    NO_DATE,
    CompilerArguments,
    unit_of,
    with_poisoned_macros,
)
from npubuild.incremental.objects.ccache import Ccache
from npubuild.incremental.objects.pch import PrecompiledHeaders
from npubuild.incremental.tracing.observations import Access, Observation
from npubuild.incremental.tracing.trace import Trace
from npubuild.incremental.tracing.watcher import Invocation, TracedRun, Watcher, run_untraced

# By default GCC collects garbage from 128 MiB on. Most sources need less than this many KiB. The object is the same.
_COLLECT_LATER = "--param=ggc-min-heapsize=655360"
# With these, the object records the compiler's options and where it ran.
_RECORDS_OPTIONS = ("-g", "-frecord", "-flto", "-fprofile")
_RECORDS_MACROS = ("-g3", "-ggdb3")


class Compiled(NamedTuple):
    run: TracedRun
    # Whether the object contains the commit or the date.
    uses_commit: bool


@dataclass
class Compiler:
    watcher: Watcher
    # It differs for another compiler.
    salt: str
    # A macro whose value contains this text is a commit macro.
    commit: str
    # What a dev build adds to each command line, and a text that keeps the objects of its compiler apart.
    extra_flags: Sequence[str]
    extra_salt: str
    slots: threading.Semaphore
    ccache: Ccache | None
    headers: PrecompiledHeaders | None
    # For each compiler, the arguments that run it on a distcc worker.
    remote: dict[str, list[str]]
    may_use_headers: bool = True
    # While this is set, each compile that has not begun fails.
    stopping: threading.Event = field(default_factory=threading.Event)
    counts: Counter[str] = field(default_factory=Counter)
    _seconds: dict[Path, float] = field(default_factory=dict)
    _rejects_no_date: dict[str, bool] = field(default_factory=dict)
    _failures: dict[str, TracedRun] = field(default_factory=dict)

    def key_of(self, command: Invocation, with_extra_flags: bool = True) -> str:
        """Hash a compile's command line, without the commit."""
        argv = with_poisoned_macros(command.argv, self._is_commit_macro)
        flags = [*self.extra_flags, self.extra_salt] if with_extra_flags and self.extra_flags else []
        return self.watcher.disk.hash_text("\0".join([self._salt_of(command), f"{command.cwd}/", *argv, *flags]))

    def as_compiled(self, command: Invocation) -> Invocation:
        """Return the command of a compile's first attempt, which has the commit and the date poisoned."""
        poisoned = with_poisoned_macros([*command.argv, *self.extra_flags], self._is_commit_macro)
        return Invocation(poisoned, command.cwd, {**command.env, DATE_VARIABLE: NO_DATE})

    def commit_text(self, command: Invocation) -> str:
        """Return a compile's commit macros as one text. It is never empty, since "" marks an object that uses none."""
        return " ".join([*filter(self._is_commit_macro, command.argv), "."])

    def figures(self) -> dict[str, float]:
        counts: dict[str, float] = {name: self.counts[name] for name in ("compiles", "cache_hits", "with_header")}
        return counts | {"headers": len(self._header_seconds())}

    def seconds(self) -> dict[Path, float]:
        """Return the time of each source and each precompiled header that was really compiled."""
        return self._seconds | self._header_seconds()

    def known_failure(self, command: Invocation) -> TracedRun | None:
        """Return this build's earlier failure of a compile, if its inputs have not changed since."""
        failure = self._failures.get(self.key_of(command)) if self._failures else None
        if failure and not failure.trace.untraced and self.watcher.disk.all_match(failure.trace.inputs, command.env):
            return failure
        return None

    def inputs_of_failures(self) -> set[Observation]:
        return {each for failure in self._failures.values() for each in failure.trace.inputs}

    def restore_from_ccache(self, command: Invocation) -> Compiled | None:
        if not self.ccache:
            return None
        for uses_commit in (False, True):
            attempt = self._prepare(command, uses_commit)
            if found := self.ccache.restore(attempt, self._ccache_salt(attempt)):
                self.counts.update(["compiles", "cache_hits"])
                return Compiled(found, uses_commit)
        return None

    def compile(self, command: Invocation) -> Compiled:
        with self.slots:
            if self.stopping.is_set():
                return Compiled(TracedRun(1, b"", Trace(untraced=msg("the build is stopping"))), False)
            self.counts.update(["compiles"])
            uses_commit = self._names_a_commit_macro(command) or not self._can_poison(command)
            attempt = self._prepare(command, uses_commit)
            done = self._run(attempt, may_use_header=self.may_use_headers and not uses_commit)
            if done.status and not uses_commit and DATE_VARIABLE.encode() in done.output:
                uses_commit = True
                attempt = self._prepare(command, uses_commit)
                done = self._run(attempt, may_use_header=False)
        disk, trace = self.watcher.disk, done.trace
        for path in trace.outputs:  # `_prepare` always deletes them, so their absence is no input
            trace.inputs.pop(Observation(Access.EXISTS, path), None)
        trace.inputs |= disk.variables(trace.variables, attempt.env)
        if not CompilerArguments(command.argv).dependency_file:
            added = os.path.realpath(os.path.join(command.cwd, CompilerArguments(attempt.argv).dependency_file))
            trace.outputs.pop(disk.relative(added), None)
        if done.status:
            self._failures[self.key_of(command)] = done
        elif self.ccache:
            self.ccache.store(attempt, self._ccache_salt(attempt), done)
        return Compiled(done, uses_commit)

    def _header_seconds(self) -> dict[Path, float]:
        return self.headers.seconds if self.headers else {}

    def _prepare(self, command: Invocation, uses_commit: bool) -> Invocation:
        """Delete the old outputs, which may be hard links into the object table. Return the command to run."""
        if not uses_commit:
            command = self.as_compiled(command)
        arguments = CompilerArguments([*command.argv, *self.extra_flags] if uses_commit else command.argv)
        if not arguments.dependency_file:  # with one, ccache need not run the preprocessor
            arguments = CompilerArguments([*arguments.argv, "-MD", "-MF", arguments.options["-o"] + DEPENDENCY_SUFFIX])
        for name in (arguments.options["-o"], arguments.dependency_file):
            if os.path.isfile(path := Path(command.cwd, name)):
                remove(path)
        return command._replace(argv=arguments.argv)

    def _salt_of(self, command: Invocation) -> str:
        has_debug_data = any(word.startswith("-g") for word in command.argv)
        return f"{self.salt}g{DEBUG_OBJECT_CACHE_VERSION}-" if has_debug_data else self.salt

    def _ccache_salt(self, attempt: Invocation) -> str:
        # ccache before 4.2 does not hash the date.
        return f"{self._salt_of(attempt)}{self.extra_salt}-{attempt.env.get(DATE_VARIABLE)}"

    def _is_commit_macro(self, argument: str) -> bool:
        return bool(self.commit) and argument.startswith("-D") and self.commit in argument.partition("=")[2]

    def _names_a_commit_macro(self, command: Invocation) -> bool:
        """Search the source's own text for the macros. That only saves an attempt that would fail."""
        source = unit_of(command).source
        text = source.read_bytes() if source.is_file() else b""
        macros = filter(self._is_commit_macro, command.argv)
        return any(os.fsencode(macro[2:].partition("=")[0]) in text for macro in macros)

    def _can_poison(self, command: Invocation) -> bool:
        program = command.argv[0]
        if program not in self._rejects_no_date:
            trial = ["sh", "-c", 'echo __DATE__ | "$0" -E -x c -', program]
            status, output, _ = run_untraced(Invocation(trial, command.cwd, {**command.env, DATE_VARIABLE: NO_DATE}))
            self._rejects_no_date[program] = bool(status) and DATE_VARIABLE.encode() in output
        return self._rejects_no_date[program] and not any(word in _RECORDS_MACROS for word in command.argv)

    def _run(self, command: Invocation, may_use_header: bool) -> TracedRun:
        program, *arguments = command.argv
        if any(word.startswith(_RECORDS_OPTIONS) for word in arguments):
            return self._run_timed(command)
        if self.remote:
            return self._run_timed(command._replace(argv=[*self.remote[program], *arguments]))
        header = self.headers.get(command) if self.headers and may_use_header else None
        if header:
            done = self._run_timed(command._replace(argv=[program, _COLLECT_LATER, *header.arguments]))
            # A plain compile would not help against a lack of memory or a poisoned macro.
            if not done.status or b"Killed signal" in done.output or DATE_VARIABLE.encode() in done.output:
                header.add_to(done.trace, command)
                if not done.status:
                    self.counts.update(["with_header"])
                return done
        return self._run_timed(command._replace(argv=[program, _COLLECT_LATER, *arguments]))

    def _run_timed(self, command: Invocation, known: Container[Observation] = ()) -> TracedRun:
        began, done = time.monotonic(), self.watcher.run(command, known=known)
        self._seconds[Path(os.path.normpath(unit_of(command).source))] = time.monotonic() - began
        return done._replace(events=())
