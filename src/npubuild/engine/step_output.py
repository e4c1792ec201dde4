"""Reads what a step's process puts out: its text for the log, and its messages to npubuild."""

import json
import os
import re
import select
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import IO

from npubuild.core.document import Data
from npubuild.core.job import Pin
from npubuild.core.messages import with_messages
from npubuild.engine.events import StageTime

_CHUNK = 1 << 16
_TICK_SECONDS = 0.25
_PERCENT = re.compile(rb"^\[ *(\d{1,3})%\]|^\[(\d{1,6})/([1-9]\d{0,5})\]", re.MULTILINE)
_TEXT_MESSAGES = ("note", "warning", "skipped")


@dataclass
class Outcome:
    """Holds how one attempt at a step ended, and what it reported."""

    status: int = 0
    cpu_seconds: float = 0
    # The peak memory of the largest single process.
    peak_bytes: int = 0
    # Where this attempt begins in the log.
    log_offset: int = 0
    published: dict[str, Data] = field(default_factory=dict)
    figures: dict[str, float] = field(default_factory=dict)
    made: list[str] = field(default_factory=list)
    watched: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    skipped: str = ""
    problem: str = ""
    pin: Pin | None = None
    # The hash of the person's files as the step found them.
    sources: str = ""
    stages: list[StageTime] = field(default_factory=list)
    _stage_began: float = 0

    def end_stage(self, when: float) -> None:
        if self.stages:
            self.stages[-1]["seconds"] = when - self._stage_began

    def take(self, message: str, value: Data) -> None:
        match message:
            case "publish":
                self.published |= value
            case "figures":
                self.figures |= value
            case "made":
                self.made += value
            case "watch":
                self.watched += value
            case "note":
                self.notes.append(str(value))
            case "warning":
                self.warnings.append(str(value))
            case "skipped":
                self.skipped = str(value)
            case "problem":
                self.problem = str(value)
            case "pin":
                self.pin = value
            case _:
                self._take_internal(message, value)

    def _take_internal(self, message: str, value: Data) -> None:
        if message == "sources":
            self.sources = str(value)
        elif message == "stage":
            self.end_stage(value["since"])
            self.stages.append(StageTime(name=value["name"], seconds=0, parts={}))
            self._stage_began = value["since"]
        elif message == "parts" and self.stages:
            self.stages[-1]["parts"] |= value


def read_messages(inbox: IO[bytes]) -> list[tuple[str, Data]]:
    """Read a step's new, whole messages. Scripts write JSON, and a shell command may write NAME=value."""
    messages = []
    while (line := inbox.readline()).endswith(b"\n"):
        try:
            ((message, value),) = with_messages(json.loads(line)).items()
        except (ValueError, AttributeError):
            name, _, text = os.fsdecode(line).rstrip("\r\n").partition("=")
            if name in _TEXT_MESSAGES:
                message, value = name, text
            else:
                message, value = "publish", {name: text}
        messages.append((message, value))
    inbox.seek(-len(line), os.SEEK_CUR)
    return messages


def read_output(pid: int, pipe: IO[bytes], on_lines: Callable[[bytes], None], on_tick: Callable[[], None]) -> None:
    """Pass on a process's output until it ends. Only whole lines are passed, so no credential is cut in two."""
    unfinished, next_tick = b"", 0.0
    while True:
        if time.monotonic() >= next_tick:
            next_tick = time.monotonic() + _TICK_SECONDS
            on_tick()
        if not select.select([pipe], [], [], _TICK_SECONDS)[0]:
            if os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                break  # a daemon has kept the pipe open
            continue
        chunk = os.read(pipe.fileno(), _CHUNK)
        if not chunk:
            break
        text = unfinished + chunk
        cut = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
        if not cut and len(text) > _CHUNK:  # cut a huge line between two words
            cut = text.rfind(b" ") + 1 or len(text)
        on_lines(text[:cut])
        unfinished = text[cut:]
    if unfinished:
        on_lines(unfinished + b"\n")
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)


def percent_in(lines: bytes) -> int | None:
    """Find the last percentage that make or ninja has printed."""
    found = _PERCENT.findall(lines[-2048:])
    if not found:
        return None
    percent, done, total = found[-1]
    return int(percent) if percent else 100 * int(done) // int(total)
