"""A run's folder of logs, and the event log that the console, the manifest and the report read."""

import itertools
import json
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from npubuild import store
from npubuild.engine.records import file_stem
from npubuild.files import link
from npubuild.plan.workspace import Workspace
from npubuild.redact import redact

Event = dict[str, Any]
Listener = Callable[[Event], None]


def log_path(run: Path, step: str) -> Path:
    return run / f"{file_stem(step)}.log"


def read_events(run: Path) -> list[Event]:
    # The last piece is empty, or a line that a kill cut short.
    events = [json.loads(line) for line in (run / "events.jsonl").read_bytes().split(b"\n")[:-1]]
    if events:
        store.check_format(events[0].get("format"), run / "events.jsonl")
    return events


def runs(workspace: Workspace) -> list[Path]:
    """Newest first."""
    found = (path for path in workspace.logs.glob("*/events.jsonl") if not path.parent.is_symlink())
    return [path.parent for path in sorted(found, key=lambda path: path.stat().st_mtime_ns, reverse=True)]


class RunLog:
    def __init__(self, workspace: Workspace, listeners: Iterable[Listener], **about: Any) -> None:
        stamp = time.strftime("%Y%m%d-%H%M%S")
        names = (f"{stamp}-{count}" if count > 1 else stamp for count in itertools.count(1))
        self.folder = next(workspace.logs / name for name in names if not (workspace.logs / name).exists())
        self.folder.mkdir(parents=True)
        self._listeners = list(listeners)
        self._mutex = threading.Lock()
        self.emit("run", format=store.FORMAT, **about)
        link(workspace.logs / "latest", self.folder.name)

    def emit(self, kind: str, **details: Any) -> None:
        event = _redacted({"event": kind, "time": time.time(), **details})
        with self._mutex:
            for listener in self._listeners:
                listener(event)
            if kind != "progress":
                with open(self.folder / "events.jsonl", "a") as file:
                    file.write(json.dumps(event) + "\n")


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(item) for item in value]
    return redact(str(value)) if isinstance(value, str | Path) else value
