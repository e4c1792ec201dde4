"""What each finished step left behind. Records are the only state that decides what runs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from npubuild import store
from npubuild.plan.workspace import Workspace


class Record(NamedTuple):
    """Paths in a record are portable (see `Workspace.portable`), but for `location`."""

    key: str
    inputs: dict[str, str]
    location: str = ""
    published: Mapping[str, Any] = {}
    made: Sequence[str] = ()
    watched: Mapping[str, str] = {}
    skipped: str = ""
    notes: Sequence[str] = ()
    # By step, since an artifact's record stands for several.
    pins: Mapping[str, Any] = {}


def artifact_name(recipe: str) -> str:
    return f"{recipe}:@artifact"


def file_stem(step: str) -> str:
    return step.replace(":", ".")


class Records:
    def __init__(self, workspace: Workspace) -> None:
        self._folder = workspace.state / "records"

    def get(self, name: str) -> Record | None:
        data = store.load(self._path(name, "json"))
        return Record(**{key: data[key] for key in Record._fields if key in data}) if "key" in data else None

    def put(self, name: str, record: Record) -> None:
        store.save(self._path(name, "json"), record._asdict())
        self.unmark(name)

    def drop(self, name: str) -> None:
        self._path(name, "json").unlink(missing_ok=True)

    def mark(self, name: str, why: str) -> None:
        """Drops the record, and keeps the reason until the step has succeeded."""
        if why != self.mark_of(name):
            store.save(self._path(name, "open"), {"why": why})
        self.drop(name)

    def unmark(self, name: str) -> None:
        self._path(name, "open").unlink(missing_ok=True)

    def mark_of(self, name: str) -> str:
        return str(store.load(self._path(name, "open")).get("why", ""))

    def _path(self, name: str, suffix: str) -> Path:
        return self._folder / f"{file_stem(name)}.{suffix}"
