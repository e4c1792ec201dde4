"""Manages a run's folder of logs, and the event log that the console, the manifest and the report read."""

import json
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypedDict, cast

from npubuild.core import store
from npubuild.core.files import dated_path, link
from npubuild.core.layout import Workspace
from npubuild.core.messages import map_texts, with_messages, with_templates
from npubuild.core.redact import redact
from npubuild.core.store import has_shape
from npubuild.engine.records import file_stem
from npubuild.trees.ownership import set_aside

EVENTS_FILE = "events.jsonl"
# These are shown, but not stored.
_NOT_STORED = ("progress", "output", "failing")
_NOT_WELL_ENDED = ("failed", "running", "interrupted")
# These are never masked, even if a variable has the same word as its value.
_OWN_WORDS = ("event", "step", "verdict", "heal", "waits_for", "unit")


class Diagnosis(TypedDict):
    id: str
    cause: str
    fix: str
    evidence: list[str]
    # How the step may succeed by itself on another attempt: "retry", "halve_jobs" or nothing.
    heal: str


class Explanation(TypedDict, total=False):
    """Holds what a log says about a failure. The likeliest cause comes first."""

    diagnoses: list[Diagnosis]
    first_error: list[str]
    # True if the first error is only make's report that a command has failed.
    is_further_up: bool
    is_utf8: bool
    last_lines: list[str]
    # The ids of the diagnoses that only follow from an earlier one, or rest on the same lines.
    same_cause: list[str]
    # The undefined C++ symbols in those lines, demangled.
    symbols: list[str]


class StageTime(TypedDict):
    """Holds the time of one stage of a step."""

    name: str
    seconds: float
    # The seconds of each part that could have run beside all the others.
    parts: dict[str, float]


class Event(Explanation, total=False):
    event: Literal["run", "start", "progress", "output", "failing", "note", "warning", "heal", "end", "finish"]
    time: float
    step: str
    # run: it also has `of`, and `text` if its report must carry a notice
    format: int
    command: str
    settings: dict[str, str]
    waits_for: dict[str, list[str]]
    # start, heal
    doc: str
    reasons: list[str]
    jobs: int | None
    number: int
    of: int
    heal: str
    # progress: a new stage, or how far the step is
    stage: str
    done: int
    total: int
    unit: str
    # The share of the stage's cost that is done, if the step's files differ in cost.
    share: float
    # The parts of the step that are running.
    working_on: list[str]
    # The step's own estimate, if it makes one. None while it cannot tell.
    seconds_left: float | None
    # output, note, warning; failing: the output of a part that has failed while the step goes on
    text: str
    # end: the verdict is done, cached, skipped, failed or interrupted
    verdict: str
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    status: int
    figures: dict[str, float]
    stages: list[StageTime]
    log: str
    problem: str
    reason: str
    # finish: the verdict is succeeded, failed or interrupted
    summary: list[str]


Listener = Callable[[Event], None]


def log_path(run: Path, step: str) -> Path:
    return run / f"{file_stem(step)}.log"


def read_events(run: Path) -> list[Event]:
    """Read a run's events. Skip a line that is damaged, or that a kill has cut short."""
    events: list[Event] = []
    for line in (run / EVENTS_FILE).read_bytes().splitlines():
        with suppress(ValueError):
            data = json.loads(line)
            if isinstance(data, dict) and "format" in data:
                store.check_format(data["format"], run / EVENTS_FILE)
            if has_shape(data, Event) and data.keys() >= {"event", "time"}:
                events.append(with_messages(data))
    return events


def runs(workspace: Workspace) -> list[Path]:
    """List the folders of all runs, the newest first."""
    found = (path for path in workspace.logs.glob(f"*/{EVENTS_FILE}") if not path.parent.is_symlink())
    return [path.parent for path in sorted(found, key=lambda path: path.stat().st_mtime_ns, reverse=True)]


def step_verdicts(run: Path) -> dict[str, str]:
    """Map each step of a run to its verdict, or to "running"."""
    events = (event for event in read_events(run) if event["event"] in ("start", "end"))
    return {event["step"]: event.get("verdict", "running") for event in events}


def last_failures(workspace: Workspace) -> dict[str, Path]:
    """Map each failed or unfinished step of the last run to the path of its log."""
    every_run = runs(workspace)
    verdicts = step_verdicts(every_run[0]) if every_run else {}
    return {step: log_path(every_run[0], step) for step, verdict in verdicts.items() if verdict in _NOT_WELL_ENDED}


class RunLog:
    def __init__(
        self,
        workspace: Workspace,
        listeners: Iterable[Listener],
        opening: Event,
        numbering: Callable[[str], tuple[int, int]],
    ) -> None:
        """Open a new run's log. `numbering` returns a starting step's number, and the count of all steps."""
        self._numbering = numbering
        self.folder = dated_path(workspace.logs)
        self.folder.mkdir(parents=True)
        self._listeners = list(listeners)
        self._mutex = threading.Lock()
        self.emit(Event(event="run", format=store.FORMAT) | opening)
        latest = workspace.logs / "latest"
        if latest.exists() and not latest.is_symlink():
            set_aside(workspace.work, workspace.logs, [latest.name])
        link(latest, self.folder.name)

    def emit(self, event: Event) -> None:
        texts = {name: value for name, value in event.items() if name not in _OWN_WORDS}
        event = event | cast(Event, map_texts(texts, redact)) | Event(time=time.time())
        with self._mutex:
            if event["event"] == "start":
                event["number"], event["of"] = self._numbering(event["step"])
            for listener in self._listeners:
                listener(event)
            if event["event"] not in _NOT_STORED:
                # With the disk full, the console must still be told how the run ends.
                with suppress(OSError), open(self.folder / EVENTS_FILE, "a") as file:
                    file.write(json.dumps(with_templates(event)) + "\n")
