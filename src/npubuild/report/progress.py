"""How far each running step is, and how long it may still take."""

import threading
import time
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
_TELLING_SHARE = 0.1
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


class _Activities(TypedDict):
    running: list[Activity]


class _Varies(TypedDict, total=False):
    # The stage makes its own estimates, since its work differs from run to run.
    varies: bool


class _Took(_Varies):
    stage: str
    seconds: float
    total: int


class _History(TypedDict):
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
    # The step's last word on the time that this stage has left, and when it said that.
    estimate: tuple[float | None, float] | None = None
    finished: list[_Took] = field(default_factory=list)

    @property
    def key(self) -> str:
        first = next(filter(None, [*(each["stage"] for each in self.finished), self.stage]), "")
        return f"{self.start['step']} {self.start.get('jobs')} {first}"

    def begin_stage(self, name: str, now: float) -> None:
        varies = self.estimate is not None
        self.finished.append(_Took(stage=self.stage, seconds=now - self.stage_since, total=self.total, varies=varies))
        self.stage, self.stage_since, self.unit, self.estimate = name, now, "", None
        self.done = self.total = self.done_before = 0

    def count(self, done: int, total: int, unit: str) -> None:
        """It never goes backwards."""
        if unit == "files" and self.done_before + done < self.done:
            self.done_before = self.done
        done, total = self.done_before + done, self.done_before + total
        if total and done * self.total >= self.done * total:
            self.done, self.total, self.unit = done, total, unit


class Progress:
    """Listens to a run's events. `history_file` keeps the times of earlier runs."""

    def __init__(self, history_file: Path) -> None:
        self._file = history_file
        stored = store.load_as(history_file, _History)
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
        elif event["event"] == "progress":
            running.count(event["done"], event["total"], event["unit"])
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
                store.save(self._file, _History(steps=self._history), indent=None)

    def _activity(self, running: _Running, now: float) -> Activity:
        found = just_begun(running.start)
        found.update({"stage": running.stage, "done": running.done, "total": running.total, "unit": running.unit})
        found["seconds_left"] = self._seconds_left(running, now - running.stage_since)
        return found

    def _seconds_left(self, running: _Running, in_stage: float) -> float | None:
        stages = self._history.get(running.key, [])
        while stages and stages[0]["stage"] != running.stage:
            stages = stages[1:]
        later = sum(each["seconds"] for each in stages[1:])
        if running.estimate:
            left, said_at = running.estimate
            since = running.stage_since + in_stage - said_at
            return left - since + later if left is not None and left > since else None
        if any(each.get("varies") for each in stages):
            return None
        rest = running.total - running.done
        is_counted = running.unit in ("files", "B")  # a percent of make's is not a share of the time
        if running.done and (not stages or (is_counted and running.done >= _TELLING_SHARE * running.total)):
            return in_stage / running.done * rest + later or None
        if stages and is_counted and stages[0]["total"]:
            return stages[0]["seconds"] / stages[0]["total"] * rest + later
        if stages and stages[0]["seconds"] > in_stage:
            return stages[0]["seconds"] - in_stage + later
        return None


def just_begun(start: Event) -> Activity:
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
    )


def save_activities(run: Path, activities: list[Activity]) -> None:
    """For other commands to read."""
    with suppress(OSError):
        store.save(run / PROGRESS_FILE, with_templates(_Activities(running=activities)), indent=None)


def read_activities(run: Path) -> list[Activity]:
    stored = with_messages(store.load_as(run / PROGRESS_FILE, _Activities))
    return stored["running"] if stored else []
