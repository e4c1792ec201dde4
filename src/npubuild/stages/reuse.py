"""Runs the stages of a script, or puts their results in place if all that they saw is unchanged."""

import os
import re
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypedDict

from npubuild.cache.stage_results import StageCache
from npubuild.core.contents import File, read_file, write_file
from npubuild.core.files import digest_of, remove
from npubuild.stages import LOGIC
from npubuild.stages.states import FOLDER, READ, ROOT, UNKNOWN, Seen, States, is_text
from npubuild.stages.trace import Trace
from npubuild.stages.watch import Call, Watched, Watcher

# In place of a file's mode, in a cache entry.
_DELETED = "deleted"
# A member of a cache entry that is there if the stage overwrites files.
_OVERWRITES = "<overwrites>"
_JOBS = re.compile(r"-j\d+")
_KEY_LENGTH = 16


class Stage(NamedTuple):
    name: str
    call: Call
    # False if it must not run in a tree that holds the results of later stages.
    may_repeat: bool = True
    # From the name and content of a file that it has written, to the content to keep.
    tidy: Callable[[str, bytes], bytes] | None = None
    # What its output holds if it has failed, whatever its exit status says.
    sign_of_failure: re.Pattern[bytes] | None = None
    # Announces it, if it really runs.
    announce: Callable[[], None] = lambda: None


class Result(TypedDict):
    name: str
    saw: Seen
    made: Seen
    may_repeat: bool
    blind: str


def key_of(states: States, call: Call, salt: object) -> str:
    """The command, its folder and its environment."""
    words = [word for word in call.words if not _JOBS.fullmatch(word)]
    command = states.of_text("\0".join([f"{call.folder}/", *words]))
    return digest_of([LOGIC, salt, command, states.of_variables(call.env, call.env)])[:_KEY_LENGTH]


def key_of_entry(key: str, saw: Seen) -> str:
    """One command has an entry for each set of inputs."""
    return key + digest_of(saw)[:_KEY_LENGTH]


def print_line(line: bytes) -> None:
    sys.stdout.buffer.write(line)
    sys.stdout.flush()


class Stages:
    """For a build that starts from a clean tree."""

    def __init__(
        self,
        watcher: Watcher,
        salt: object,
        cache: StageCache | None,
        may_reuse: bool = True,
        exact_salt: object = None,
    ) -> None:
        """`salt` is all that decides a result without being seen. A result with the `exact_salt` serves too."""
        self._may_reuse, self._exact_salt = may_reuse, exact_salt
        self._watcher, self._states, self._salt, self._cache = watcher, watcher.states, salt, cache
        self._mutex = threading.Lock()
        # By the command's key, and a number if it runs more than once.
        self.results: dict[str, Result] = {}

    def run(self, stage: Stage) -> tuple[int, bytes]:
        """Returns its exit status and its output, which has been printed too."""
        key, label = key_of(self._states, stage.call, self._salt), re.sub(r"[^\w.-]", "_", stage.name)
        trace = self._restore(label, key)
        if not trace and self._exact_salt not in (None, self._salt):
            trace = self._restore(label, key_of(self._states, stage.call, self._exact_salt))
        if trace:
            print(f"taken from the cache: {stage.name} (all that it read is unchanged)\n", end="", flush=True)
            self.note(stage, trace)
            return 0, b""
        done = self._execute(stage)
        self.note(stage._replace(may_repeat=stage.may_repeat and not done.status), done.trace)
        if not done.status:
            self._keep(label, key, done.trace)
        return done.status, done.output

    def note(self, stage: Stage, trace: Trace) -> None:
        may_repeat = stage.may_repeat and not trace.overwrites
        result = Result(name=stage.name, saw=trace.saw, made=trace.made, may_repeat=may_repeat, blind=trace.blind)
        with self._mutex:
            self.results[self._next_key(stage)] = result

    def _next_key(self, stage: Stage) -> str:
        key = key_of(self._states, stage.call, self._salt)
        return f"{key} {sum(each.startswith(key) for each in self.results)}"

    def _execute(self, stage: Stage) -> Watched:
        stage.announce()
        done = self._watcher.run(stage.call, print_line)
        if stage.sign_of_failure and stage.sign_of_failure.search(done.output):
            return done._replace(status=done.status or 1)
        for name in done.trace.made if stage.tidy else ():
            path = Path(self._states.local(name[1:]))
            file = read_file(path)
            if stage.tidy and file and (tidied := stage.tidy(name[1:], file.data)) != file.data:
                write_file(path.parent, path.name, File(tidied, file.mode))
                done.trace.made[name] = self._states.of(name)
        return done

    def _keep(self, label: str, key: str, trace: Trace) -> None:
        has_written_elsewhere = any(name[1] == "/" for name in trace.made)
        if not self._cache or trace.blind or has_written_elsewhere or UNKNOWN in trace.saw.values():
            return
        states, saw = self._states, dict(trace.saw)
        files = {_OVERWRITES: File(b"")} if trace.overwrites else {}
        for name, state in trace.made.items():
            file = read_file(Path(states.local(name[1:]))) or File(b"", FOLDER if state else _DELETED)
            if is_text(file.data):
                file = File(states.portable_text(file.data), file.mode)
            elif os.fsencode(states.root) in file.data:
                saw[ROOT] = states.root
            files[name[1:]] = file
        self._cache.keep(label, key_of_entry(key, saw), files, saw)

    def _restore(self, label: str, key: str) -> Trace | None:
        states = self._states
        entry = self._cache.search(label, key, states.all_hold) if self._cache and self._may_reuse else None
        if entry is None:
            return None
        overwrites = entry.files.pop(_OVERWRITES, None) is not None
        for name, file in entry.files.items():
            path = Path(states.local(name))
            if file.mode == _DELETED or (file.mode == FOLDER and not path.is_dir()):
                remove(path)
            if file.mode == FOLDER:
                path.mkdir(parents=True, exist_ok=True)
            elif file.mode != _DELETED:
                content = states.local_text(file.data) if is_text(file.data) else file.data
                write_file(Path(states.root), name, File(content, file.mode))
        states.forget(entry.files)
        entry.assumes.pop(ROOT, None)
        return Trace(entry.assumes, {READ + name: states.of(READ + name) for name in entry.files}, overwrites)
