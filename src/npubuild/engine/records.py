"""Stores a record of each finished step. A step that has begun or was forgotten has a mark in its place."""

from pathlib import Path
from typing import TypedDict

from npubuild.core import store
from npubuild.core.document import Data
from npubuild.core.files import digest_of
from npubuild.core.job import Pin
from npubuild.core.layout import Workspace
from npubuild.core.messages import with_messages, with_templates

# The inputs of a key, by name.
Inputs = dict[str, str]
MAX_EARLIER_PINS = 50


class _Warnings(TypedDict, total=False):
    warnings: list[str]


class Record(_Warnings):
    """Describes a finished step. Its paths are portable (see `Workspace.portable`), except `location`."""

    key: str
    inputs: Inputs
    # The workspace's path when the step ran.
    location: str
    published: dict[str, Data]
    # The step runs again if one of `made` is gone, or if one of `watched` has another fingerprint.
    made: list[str]
    watched: dict[str, str]
    # Why it was skipped, if it was.
    skipped: str
    notes: list[str]
    # By step, since an artifact's record stands for several.
    pins: dict[str, Pin]


class _Mark(TypedDict, total=False):
    why: str
    # What the step published when it last succeeded.
    published: dict[str, Data]


class _EarlierPins(TypedDict):
    pins: list[Pin]


def new_record(inputs: Inputs) -> Record:
    return Record(
        key=digest_of(inputs),
        inputs=inputs,
        location="",
        published={},
        made=[],
        watched={},
        skipped="",
        notes=[],
        pins={},
    )


def output_file(workspace: Workspace, step: str) -> str:
    """Return the file to which a running step writes its messages."""
    return str(workspace.state / "tmp" / f"{file_stem(step)}.output")


def artifact_name(recipe: str) -> str:
    return f"{recipe}:@artifact"


def file_stem(step: str) -> str:
    return step.replace(":", ".")


class Records:
    def __init__(self, workspace: Workspace) -> None:
        self._folder = workspace.state / "records"

    def file_of(self, name: str) -> Path:
        return self._path(name, "json")

    def is_empty(self) -> bool:
        """Tell whether no step has ever begun in this workspace."""
        return not any(self._folder.glob("*"))

    def get(self, name: str) -> Record | None:
        return with_messages(store.load_as(self.file_of(name), Record))

    def put(self, name: str, record: Record) -> None:
        store.save(self.file_of(name), with_templates(record))
        self.unmark(name)

    def drop(self, name: str) -> None:
        self.file_of(name).unlink(missing_ok=True)

    def mark(self, name: str, why: str) -> None:
        """Drop the record, and keep the reason until the step has succeeded."""
        mark = _Mark(why=why)
        if published := self.last_published(name):
            mark["published"] = published
        store.save(self._path(name, "open"), with_templates(mark))
        self.drop(name)

    def unmark(self, name: str) -> None:
        self._path(name, "open").unlink(missing_ok=True)

    def mark_of(self, name: str) -> str:
        mark = with_messages(store.load_as(self._path(name, "open"), _Mark))
        return mark.get("why", "") if mark else ""

    def last_published(self, name: str) -> dict[str, Data]:
        """Return what a step last published, even if it has failed or been forgotten since."""
        stored = self.get(name) or store.load_as(self._path(name, "open"), _Mark)
        return stored.get("published", {}) if stored else {}

    def earlier_pins(self, name: str) -> list[Pin]:
        """List a step's earlier pins, the newest first. A return to a branch finds its pin among these."""
        stored = store.load_as(self._path(name, "pins"), _EarlierPins)
        return stored["pins"] if stored else []

    def keep_pin(self, name: str, pin: Pin) -> None:
        earlier = self.earlier_pins(name)
        if earlier[:1] != [pin]:
            pins = [pin, *(other for other in earlier if other != pin)]
            store.save(self._path(name, "pins"), _EarlierPins(pins=pins[:MAX_EARLIER_PINS]))

    def drop_earlier_pins(self, name: str) -> None:
        self._path(name, "pins").unlink(missing_ok=True)

    def _path(self, name: str, suffix: str) -> Path:
        return self._folder / f"{file_stem(name)}.{suffix}"
