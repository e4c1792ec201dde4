"""Makes one object: from ccache, on a distcc worker, with a precompiled header, or plainly."""

import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from npubuild.compile.ccache import Ccache
from npubuild.compile.command import DATE_VARIABLE, DEPENDENCY_SUFFIX, NO_DATE, Command, with_traps
from npubuild.compile.pch import Headers
from npubuild.core import msg
from npubuild.core.files import remove
from npubuild.stages.states import PRESENT, READ
from npubuild.stages.trace import Trace
from npubuild.stages.watch import Call, Watched, Watcher, run_plainly

# GCC collects garbage from 128 MiB on, and most sources are done below this many KiB. The object stays the same.
_COLLECT_LATER = "--param=ggc-min-heapsize=655360"
# Debug data differs when it is made elsewhere, and records the compiler's options.
_RECORDS_OPTIONS = ("-g", "-frecord", "-flto")
_RECORDS_MACROS = ("-g3", "-ggdb3")
STOPPED = Watched(1, b"", Trace(blind=msg("the build is stopping")))


@dataclass
class Compiler:
    """A compile is first tried without the date and the commit. So its object serves for every commit, if it can."""

    watcher: Watcher
    salt: str
    # Whether a -D holds the commit.
    is_stamp: Callable[[str], bool]
    flags: Sequence[str]
    slots: threading.Semaphore
    ccache: Ccache | None
    headers: Headers | None
    # For each compiler, the words that run it on a worker.
    remote: dict[str, list[str]]
    stopping: threading.Event = field(default_factory=threading.Event)
    counts: Counter[str] = field(default_factory=Counter)
    seconds: dict[Path, float] = field(default_factory=dict)
    _refuses_date: dict[str, bool] = field(default_factory=dict)
    _failures: dict[str, Watched] = field(default_factory=dict)

    def key_of(self, call: Call) -> str:
        return self._key_with(call, self.flags)

    def exact_key_of(self, call: Call) -> str:
        """That of the object which a build without the added flags makes. It serves in the other's place."""
        return self._key_with(call, ())

    def _key_with(self, call: Call, flags: Sequence[str]) -> str:
        words = [self.salt, f"{call.folder}/", *with_traps(call.words, self.is_stamp), *flags]
        return self.watcher.states.of_text("\0".join(words))

    def stamps_of(self, call: Call) -> str:
        """Never empty, since a compile with no such macro may still use the date."""
        return " ".join([*self._stamps_in(call), "."])

    def known_failure(self, call: Call) -> Watched | None:
        """If this has failed in this build, and nothing that it saw has changed since."""
        failure = self._failures.get(self.key_of(call)) if self._failures else None
        if failure and not failure.trace.blind and self.watcher.states.all_hold(failure.trace.saw, call.env):
            return failure
        return None

    def find(self, call: Call) -> tuple[Watched, bool] | None:
        """From ccache. The second value says whether the object holds the date or the commit."""
        if not self.ccache:
            return None
        for is_stamped in (False, True):
            attempt = self._attempt_at(call, is_stamped)
            if found := self.ccache.find(attempt, self._salt_for(attempt)):
                self.counts.update(["compiles", "cache_hits"])
                return found, is_stamped
        return None

    def run(self, call: Call) -> tuple[Watched, bool]:
        with self.slots:
            if self.stopping.is_set():
                return STOPPED, False
            self.counts.update(["compiles"])
            is_stamped = self._names_a_stamp(call) or not self._can_do_without_stamps(call)
            done = self._compile(attempt := self._attempt_at(call, is_stamped), may_use_header=not is_stamped)
            if done.status and not is_stamped and DATE_VARIABLE.encode() in done.output:
                is_stamped = True
                done = self._compile(attempt := self._attempt_at(call, is_stamped), may_use_header=False)
        states = self.watcher.states
        for name in done.trace.made:  # they are always deleted first
            done.trace.saw.pop(PRESENT + name[1:], None)
        done.trace.saw |= states.of_variables(done.trace.variables, attempt.env)
        if not Command(call.words).dependency_file:
            added = os.path.realpath(os.path.join(call.folder, Command(attempt.words).dependency_file))
            done.trace.made.pop(READ + states.portable(added), None)
        if done.status:
            self._failures[self.key_of(call)] = done
        elif self.ccache:
            self.ccache.keep(attempt, self._salt_for(attempt), done)
        return done, is_stamped

    def _attempt_at(self, call: Call, is_stamped: bool) -> Call:
        command = Command([*call.words, *self.flags])
        if not command.dependency_file:  # it spares ccache the preprocessor
            command = Command([*command.words, "-MD", "-MF", command.options["-o"] + DEPENDENCY_SUFFIX])
        for name in (command.options["-o"], command.dependency_file):  # it may be a hard link to a kept one
            if os.path.isfile(path := Path(call.folder, name)):
                remove(path)
        if is_stamped:
            return call._replace(words=command.words)
        return Call(with_traps(command.words, self.is_stamp), call.folder, {**call.env, DATE_VARIABLE: NO_DATE})

    def _salt_for(self, attempt: Call) -> str:
        return f"{self.salt}-{attempt.env.get(DATE_VARIABLE)}"  # ccache before 4.2 does not hash the date

    def _names_a_stamp(self, call: Call) -> bool:
        """This only saves an attempt that would fail."""
        source = Path(call.folder, Command(call.words).source)
        text = source.read_bytes() if source.is_file() else b""
        return any(os.fsencode(word[2:].partition("=")[0]) in text for word in self._stamps_in(call))

    def _stamps_in(self, call: Call) -> list[str]:
        return [word for word in call.words if word[:2] == "-D" and self.is_stamp(word)]

    def _can_do_without_stamps(self, call: Call) -> bool:
        program = call.words[0]
        if program not in self._refuses_date:
            words = ["sh", "-c", 'echo __DATE__ | "$0" -E -x c -', program]
            status, output, _ = run_plainly(Call(words, call.folder, {**call.env, DATE_VARIABLE: NO_DATE}))
            self._refuses_date[program] = bool(status) and DATE_VARIABLE.encode() in output
        return self._refuses_date[program] and not any(word in _RECORDS_MACROS for word in call.words)

    def _compile(self, call: Call, may_use_header: bool) -> Watched:
        program, *words = call.words
        if any(word.startswith(_RECORDS_OPTIONS) for word in words):
            return self._timed(call)
        if self.remote:
            return self._timed(call._replace(words=[*self.remote[program], *words]))
        header = self.headers.ready_for(call) if self.headers and may_use_header else None
        if header:
            done = self._timed(call._replace(words=[program, _COLLECT_LATER, *header.words]))
            # Out of memory is for the build to answer.
            if not done.status or b"Killed signal" in done.output or DATE_VARIABLE.encode() in done.output:
                header.account_for(done.trace, call)
                if not done.status:
                    self.counts.update(["with_header"])
                return done
        return self._timed(call._replace(words=[program, _COLLECT_LATER, *words]))

    def _timed(self, call: Call) -> Watched:
        began, done = time.monotonic(), self.watcher.run(call)
        source = os.path.normpath(os.path.join(call.folder, Command(call.words).source))
        self.seconds[Path(source)] = time.monotonic() - began
        return done._replace(events=())
