"""Tracks how far each running step is, and estimates the time that it has left."""

import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from npubuild.core import store
from npubuild.core.messages import with_messages, with_templates
from npubuild.engine.events import Event
from npubuild.engine.reasons import NOT_RUN_YET

PROGRESS_FILE = "progress.json"
# From this share of a stage on, its own rate tells more than an earlier run.
_MIN_SHARE_FOR_A_PACE = 0.1
# The pace is that of this latest part of the stage's time.
_WINDOW = 1 / 3
_MIN_SAMPLES = 60
_WORTH_REMEMBERING_SECONDS = 5


class Activity(TypedDict):
    step: str
    number: int
    of: int
    since: float
    stage: str
    done: int
    total: int
    # "files", "%", "B", or nothing if the step does not say how far it is.
    unit: str
    seconds_left: float | None
    # The finished part of the stage, from 0 to 1. It is weighed by cost if the step knows its costs.
    share: float
    working_on: list[str]


class _Activities(TypedDict):
    running: list[Activity]


class _Varies(TypedDict, total=False):
    varies: bool


class _Took(_Varies):
    stage: str
    seconds: float
    total: int


class _TimingsFile(TypedDict):
    # The stages of a step, by its name, its jobs and its first stage.
    steps: dict[str, list[_Took]]


@dataclass
class _Running:
    start: Event
    stage_since: float
    stage: str = ""
    done: int = 0
    total: int = 0
    unit: str = ""
    # What was done before the step began to count from zero again.
    done_before: int = 0
    # The step's own last estimate of this stage's time left, and when it was given.
    estimate: tuple[float | None, float] | None = None
    share: float = 0
    working_on: list[str] = field(default_factory=list)
    # The latest times, each with the share of the stage that was done by then.
    samples: deque[tuple[float, float]] = field(default_factory=deque)
    # True if the stage's work differs from run to run, so that earlier runs say nothing of it.
    varies: bool = False
    finished: list[_Took] = field(default_factory=list)

    @property
    def key(self) -> str:
        first = next(filter(None, [*(each["stage"] for each in self.finished), self.stage]), "")
        return f"{self.start['step']} {self.start.get('jobs')} {first}"

    def begin_stage(self, name: str, now: float) -> None:
        self.finished.append(
            _Took(stage=self.stage, seconds=now - self.stage_since, total=self.total, varies=self.varies)
        )
        self.stage, self.stage_since, self.unit, self.estimate = name, now, "", None
        self.done = self.total = self.done_before = 0
        self.varies, self.share = False, 0
        self.samples.clear()

    def add_sample(self, now: float, share: float) -> None:
        if self.samples and share < self.samples[-1][1]:  # the step has begun to count again
            self.samples.clear()
        elif not self.samples:
            self.samples.append((self.stage_since, 0))
        self.samples.append((now, share))
        # A shorter window would take each burst of other work on the machine for the new pace.
        while len(self.samples) > _MIN_SAMPLES and self.samples[1][0] < now - _WINDOW * (now - self.stage_since):
            self.samples.popleft()

    def seconds_left_at_recent_pace(self, now: float) -> float | None:
        if not self.samples or self.samples[-1][1] == self.samples[0][1]:
            return None
        (since, share_then), (_, share) = self.samples[0], self.samples[-1]
        return (now - since) * (1 - share) / (share - share_then)

    def count(self, done: int, total: int, unit: str) -> None:
        """Update the count, which never goes backwards."""
        if unit == "files" and self.done_before + done < self.done:
            self.done_before = self.done
        done, total = self.done_before + done, self.done_before + total
        is_another_download = unit == "B" and total != self.total
        if total and (unit == "files" or is_another_download or done * self.total >= self.done * total):
            self.done, self.total, self.unit = done, total, unit


class Progress:
    """Listens to a run's events. `history_file` keeps the times of earlier runs."""

    def __init__(self, history_file: Path) -> None:
        self._file = history_file
        stored = store.load_as(history_file, _TimingsFile)
        self._history = stored["steps"] if stored else {}
        self._is_a_persons_file = stored is None and history_file.exists()
        self._running: dict[str, _Running] = {}
        self._mutex = threading.Lock()

    def __call__(self, event: Event) -> None:
        with self._mutex:
            if event["event"] == "start":
                self._running[event["step"]] = _Running(event, event["time"])
            elif running := self._running.get(event.get("step", "")):
                self._advance(running, event)

    def activities(self, now: float | None = None) -> list[Activity]:
        with self._mutex:
            return [self._activity(running, now or time.time()) for running in self._running.values()]

    def _advance(self, running: _Running, event: Event) -> None:
        if event["event"] == "progress" and "stage" in event:
            running.begin_stage(event["stage"], event["time"])
        elif event["event"] == "progress" and "working_on" in event:
            running.working_on = event["working_on"]
        elif event["event"] == "progress":
            running.count(event["done"], event["total"], event["unit"])
            running.share = event.get("share", running.done / (running.total or 1))
            running.add_sample(event["time"], running.share)
            running.varies |= "share" in event or "seconds_left" in event
            if "seconds_left" in event:
                running.estimate = event["seconds_left"], event["time"]
        elif event["event"] == "end":
            del self._running[event["step"]]
            running.begin_stage("", event["time"])
            # A step without stages that went on from earlier work says nothing of a whole one.
            was_whole = len(running.finished) > 1 or NOT_RUN_YET in running.start["reasons"]
            if event["verdict"] == "done" and was_whole and event["seconds"] >= _WORTH_REMEMBERING_SECONDS:
                self._history[running.key] = running.finished
                self._save_history()

    def _save_history(self) -> None:
        if not self._is_a_persons_file:
            with suppress(OSError):
                store.save(self._file, _TimingsFile(steps=self._history), indent=None)

    def _activity(self, running: _Running, now: float) -> Activity:
        found = initial_activity(running.start)
        found.update({"stage": running.stage, "done": running.done, "total": running.total, "unit": running.unit})
        found.update({"share": running.share, "working_on": running.working_on})
        found["seconds_left"] = self._seconds_left(running, now)
        return found

    def _seconds_left(self, running: _Running, now: float) -> float | None:
        """Estimate the time left of a step: that of this stage, and that of the later ones in an earlier run."""
        stages = self._history.get(running.key, [])
        while stages and stages[0]["stage"] != running.stage:
            stages = stages[1:]
        left = _seconds_left_in_stage(running, stages, now)
        return None if left is None else left + sum(each["seconds"] for each in stages[1:]) or None


def _seconds_left_in_stage(running: _Running, earlier: list[_Took], now: float) -> float | None:
    """Take a script's own estimate, or else the recent pace, or else the same stage of an earlier run."""
    if running.estimate:
        left, said_at = running.estimate
        return left - (now - said_at) if left is not None and left > now - said_at else None
    is_counted = running.unit in ("files", "B")  # a percent of make's is not a share of the time
    has_a_pace = is_counted and running.done >= _MIN_SHARE_FOR_A_PACE * running.total
    if running.varies:
        return running.seconds_left_at_recent_pace(now) if has_a_pace else None
    if any(each.get("varies") for each in earlier):
        return None
    if has_a_pace or not earlier:
        return running.seconds_left_at_recent_pace(now)
    if is_counted and earlier[0]["total"]:
        return earlier[0]["seconds"] / earlier[0]["total"] * (running.total - running.done)
    left = earlier[0]["seconds"] - (now - running.stage_since)
    return left if left > 0 else None


def initial_activity(start: Event) -> Activity:
    return Activity(
        step=start["step"],
        number=start.get("number", 0),
        of=start.get("of", 0),
        since=start["time"],
        stage="",
        done=0,
        total=0,
        unit="",
        seconds_left=None,
        share=0,
        working_on=[],
    )


def save_activities(run: Path, activities: list[Activity]) -> None:
    """Save the progress for other commands to read."""
    with suppress(OSError):
        store.save(run / PROGRESS_FILE, with_templates(_Activities(running=activities)), indent=None)


def read_activities(run: Path) -> list[Activity]:
    stored = with_messages(store.load_as(run / PROGRESS_FILE, _Activities))
    return stored["running"] if stored else []
