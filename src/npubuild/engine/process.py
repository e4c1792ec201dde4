"""Starts a step's worker, streams its output to the log, and collects what it reports."""

import json
import os
import re
import select
import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from npubuild.actions.job import Job
from npubuild.engine import session
from npubuild.plan.environment import UMASK
from npubuild.redact import MASK, is_secret_name, redact_bytes
from npubuild.step import OUTPUT_VARIABLE

_CHUNK = 1 << 16
_TICK = 0.25
_PERCENT = re.compile(rb"^\[ *(\d{1,3})%\]|^\[(\d{1,6})/([1-9]\d{0,5})\]", re.MULTILINE)
_TEXT_MESSAGES = ("note", "warning", "skipped")
OnMessage = Callable[[str, Any], None]


@dataclass
class Outcome:
    status: int = 0
    cpu_seconds: float = 0
    # Of the largest single process.
    peak_bytes: int = 0
    # Where this attempt begins in the log.
    log_offset: int = 0
    messages: list[tuple[str, Any]] = field(default_factory=list)

    def all(self, kind: str) -> list[Any]:
        return [value for name, value in self.messages if name == kind]

    def last(self, kind: str, default: Any = "") -> Any:
        return [default, *self.all(kind)][-1]

    def merged(self, kind: str) -> dict[str, Any]:
        return {key: item for value in self.all(kind) for key, item in value.items()}


def run_worker(job: Job, log: Path, hold: int, stop: threading.Event, on_message: OnMessage) -> Outcome:
    messages = Path(job.env[OUTPUT_VARIABLE])
    messages.write_bytes(b"")
    with open(log, "ab", buffering=0) as file, open(messages, "rb") as inbox:
        outcome, started = Outcome(log_offset=file.tell()), time.time()
        file.write(redact_bytes(os.fsencode(_header(job))))
        # The worker starts in npubuild's own environment, which its Python may need, and then takes the step's.
        worker = subprocess.Popen(
            [sys.executable, "-m", "npubuild.engine.worker", str(hold)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            cwd=messages.parent,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            pass_fds=[hold],
            start_new_session=True,
            umask=UMASK,
        )
        assert worker.stdin and worker.stdout
        with worker.stdin, worker.stdout:
            with suppress(BrokenPipeError):
                worker.stdin.write(json.dumps(job._asdict()).encode() + b"\n")

            def tick() -> None:
                if stop.is_set() and worker.stdin:
                    worker.stdin.close()  # the worker's watchdog takes this as it takes npubuild's death
                _read_messages(inbox, outcome, on_message)

            _pump(worker.pid, worker.stdout, file, tick, on_message)
            session.kill_all(worker.pid)
            _, status, usage = os.wait4(worker.pid, 0)
        worker.returncode = outcome.status = os.waitstatus_to_exitcode(status)
        outcome.cpu_seconds, outcome.peak_bytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024
        _read_messages(inbox, outcome, on_message)
        file.write(f"# ended:   {_now()} after {time.time() - started:.1f} s, exit status {outcome.status}\n".encode())
    return outcome


def _now() -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %z")


def _header(job: Job) -> str:
    command = shlex.join(job.spec) if job.kind in ("run", "script") else f"{job.kind} {json.dumps(job.spec)}"
    env = [f"env:     {name}={MASK if is_secret_name(name) else value}" for name, value in sorted(job.env.items())]
    lines = [f"step:    {job.step}", f"command: {command}", f"folder:  {job.cwd}", *env, f"started: {_now()}"]
    return "".join("# " + line.replace("\n", "\n#   ") + "\n" for line in lines)


def _pump(pid: int, pipe: IO[bytes], log: IO[bytes], tick: Callable[[], None], on_message: OnMessage) -> None:
    held, next_tick = b"", 0.0
    while True:
        if time.monotonic() >= next_tick:
            next_tick = time.monotonic() + _TICK
            tick()
        if not select.select([pipe], [], [], _TICK)[0]:
            if os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                break  # a daemon has kept the pipe open
            continue
        if not (chunk := os.read(pipe.fileno(), _CHUNK)):
            break
        # Whole lines only, or whole words of a huge line, so that no credential is split past the redaction.
        held += chunk
        cut = max(held.rfind(b"\n"), held.rfind(b"\r")) + 1
        if not cut and len(held) > _CHUNK:
            cut = held.rfind(b" ") + 1 or len(held)
        lines, held = held[:cut], held[cut:]
        log.write(redact_bytes(lines))
        for percent, done, total in _PERCENT.findall(lines[-2048:])[-1:]:
            on_message("progress", {"done": int(percent or 100 * int(done) / int(total)), "total": 100, "unit": "%"})
    log.write(redact_bytes(held + b"\n" * bool(held)))
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)


def _read_messages(inbox: IO[bytes], outcome: Outcome, on_message: OnMessage) -> None:
    """Scripts write JSON lines; a shell command may write NAME=value."""
    while (line := inbox.readline()).endswith(b"\n"):
        try:
            ((kind, value),) = json.loads(line).items()
        except (ValueError, AttributeError):
            name, _, text = os.fsdecode(line).rstrip("\r\n").partition("=")
            kind, value = (name, text) if name in _TEXT_MESSAGES else ("publish", {name: text})
        if kind != "progress":
            outcome.messages.append((kind, value))
        on_message(kind, value)
    inbox.seek(-len(line), os.SEEK_CUR)
