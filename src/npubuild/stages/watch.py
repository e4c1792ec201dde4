"""Runs a command under the watcher, a small library that the loader puts into each of its processes.

That needs no privilege and no ptrace, so it works in any container and under QEMU.
"""

import itertools
import os
import selectors
import shutil
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from npubuild.core import store
from npubuild.core.files import empty_folder, fingerprint, remove
from npubuild.stages.events import ABSENT, BLIND, NEW, REPLACED, Event, EventReader
from npubuild.stages.states import VARIABLE, States
from npubuild.stages.trace import Trace, Tracer

LOG_VARIABLE = "NPUBUILD_WATCH"
_POLL_SECONDS, _CHUNK = 0.25, 1 << 16
INSIDE = Path(__file__).parent / "inside"


class Call(NamedTuple):
    words: Sequence[str]
    folder: str
    env: Mapping[str, str]


class Watched(NamedTuple):
    status: int
    output: bytes
    trace: Trace
    events: Sequence[Event] = ()


def run_plainly(
    call: Call, on_output: Callable[[bytes], None] | None = None, capture: bool = True
) -> tuple[int, bytes, int]:
    """Returns its status, its output and its process id."""
    pipe = subprocess.PIPE if capture else None
    words, folder, env = call
    with subprocess.Popen(words, cwd=folder, env=env, stdout=pipe, stderr=subprocess.STDOUT) as process:
        output = b"".join(_chunks_from(process, on_output)) if capture else b""
    status = process.returncode
    return status if status >= 0 else 128 - status, output, process.pid


def _chunks_from(process: "subprocess.Popen[bytes]", on_output: Callable[[bytes], None] | None) -> Iterator[bytes]:
    assert process.stdout
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ)
        while True:
            has_ended = process.poll() is not None
            if not selector.select(_POLL_SECONDS):
                if has_ended:  # a daemon has kept the pipe open
                    return
                continue
            chunk = os.read(process.stdout.fileno(), _CHUNK)
            if not chunk:
                return
            if on_output:
                on_output(chunk)
            yield chunk


class Watcher:
    def __init__(self, folder: Path, states: States, own: Sequence[Path], aliases: Mapping[Path, Path]) -> None:
        """It keeps its library and its logs in `folder`. `own` and `aliases` are as for `EventReader`."""
        self.states = states
        self._folder, self._library = folder, folder / "watcher.so"
        self._reader = EventReader(states, [folder, *own], aliases)
        self._numbers = itertools.count()
        # For each open log, the observations that `add_to_log` has put there.
        self._added: dict[str, set[str]] = {}

    def build(self, compiler: str) -> bool:
        """Returns whether it could. If not, commands simply run, and nothing of them is reused."""
        empty_folder(self._folder / "logs")
        shutil.copyfile(INSIDE / "sitecustomize.py", empty_folder(self._folder / "python") / "sitecustomize.py")
        source, note = INSIDE / "watcher.c", self._folder / "watcher.json"
        if store.load(note).get("hashes") != [fingerprint(source), fingerprint(self._library)]:
            remove(self._library)
            # The system's own compiler is sure to fit the C library of the system's programs.
            compiler = shutil.which("gcc", path=os.defpath) or compiler
            options = ["-shared", "-fPIC", "-U_FORTIFY_SOURCE", "-o", str(self._library), "-ldl"]
            if subprocess.run([compiler, source, *options], env={"PATH": os.defpath}).returncode == 0:
                store.save(note, {"hashes": [fingerprint(source), fingerprint(self._library)]})
        return self._library.exists()

    def run(self, call: Call, on_output: Callable[[bytes], None] | None = None) -> Watched:
        with self.new_log() as log:
            return self.run_with_log(call, log, on_output)

    @contextmanager
    def new_log(self) -> Iterator[Path]:
        folder = empty_folder(self._folder / f"logs/{next(self._numbers)}")
        try:
            (folder / "log").touch()
            self._added[str(folder / "log")] = set()
            yield folder / "log"
        finally:
            self._added.pop(str(folder / "log"), None)
            remove(folder)

    def run_with_log(
        self, call: Call, log: Path, on_output: Callable[[bytes], None] | None = None, capture: bool = True
    ) -> Watched:
        began_ns = log.stat().st_ctime_ns  # by the file system's own clock
        status, output, pid = run_plainly(call._replace(env=self._with_watcher(call.env, log)), on_output, capture)
        events = self._reader.read(log, pid)
        return Watched(status, output, Tracer(self.states, log, began_ns).trace(events), events)

    def add_to_log(self, log: str, trace: Trace) -> None:
        """For a command that npubuild has run or skipped on behalf of a watched one."""
        local = self.states.local
        added = self._added.get(log)
        if added is None:  # the caller is not watched
            return
        # A thousand compiles see much the same files.
        names = [name for name in trace.saw if name not in added and name[0] != VARIABLE]
        notes = [(name[0] if trace.saw[name] else ABSENT) + local(name[1:]) for name in names]
        notes += [f"{REPLACED if trace.overwrites else NEW}{0:016}{local(name[1:])}" for name in trace.made]
        if trace.blind:
            notes.append(BLIND + trace.blind)
        if os.path.exists(log):
            with open(log, "ab", buffering=0) as file:
                file.write(os.fsencode("".join(f"{note}\0" for note in notes)))
        added.update(names)

    def _additions(self) -> dict[str, str]:
        return {"LD_PRELOAD": str(self._library), "PYTHONPATH": str(self._folder / "python")}

    def _with_watcher(self, env: Mapping[str, str], log: Path) -> dict[str, str]:
        watched = {**env, LOG_VARIABLE: str(log)}
        if self._library.exists():
            for name, own in self._additions().items():
                watched[name] = f"{own}:{env[name]}" if env.get(name) else own
        return watched

    def without_watcher(self, env: Mapping[str, str]) -> dict[str, str]:
        plain = {name: value for name, value in env.items() if name != LOG_VARIABLE}
        for name, own in self._additions().items():
            parts = plain.get(name, "").split(":")
            if parts == [own]:
                del plain[name]
            elif own in parts:
                plain[name] = ":".join(part for part in parts if part != own)
        return plain
