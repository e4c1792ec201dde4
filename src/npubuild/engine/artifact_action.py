"""Stores an artifact in the cache, checks it, and restores it. This runs like a step, but no recipe can ask for it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict

from npubuild import step
from npubuild.cache.entries import discard, using
from npubuild.core import store
from npubuild.core.errors import Problem
from npubuild.core.files import empty_folder, remove, replacing, sha256_of
from npubuild.core.job import Job, Pin
from npubuild.core.messages import msg
from npubuild.kinds.base import Kind

if TYPE_CHECKING:
    import tarfile

_ARCHIVE, _ABOUT = "artifact.tar", "about.json"


class Spec(TypedDict):
    action: Literal["store", "verify", "restore"]
    entry: str
    path: str
    pins: dict[str, Pin]


class _About(TypedDict):
    sha256: str
    pins: dict[str, Pin]


class ArtifactAction(Kind):
    def perform(self, job: Job) -> int:
        spec: Spec = job.spec
        entry, path = Path(spec["entry"]), Path(spec["path"])
        with using(entry):
            if spec["action"] == "store":
                _store(entry, path, spec["pins"])
                return 0
            about = store.load_as(entry / _ABOUT, _About)
            if about is None or (spec["action"] == "verify" and not _is_whole(entry, about)):
                step.warn(msg("the cached {0} is damaged, so it is built again", entry.name))
                discard(entry)
                return 1
            if spec["action"] == "restore":
                _restore(entry, path)
                step.publish(pins=about["pins"])
        return 0


def _store(entry: Path, path: Path, pins: dict[str, Pin]) -> None:
    import tarfile

    with replacing(entry) as draft:
        draft.mkdir()
        with tarfile.open(draft / _ARCHIVE, "w") as tar:
            tar.add(path, arcname=".", filter=_relocatable)
        store.save(draft / _ABOUT, _About(sha256=sha256_of(draft / _ARCHIVE), pins=pins))
        discard(entry)


def _is_whole(entry: Path, about: _About) -> bool:
    return (entry / _ARCHIVE).is_file() and sha256_of(entry / _ARCHIVE) == about["sha256"]


def _restore(entry: Path, path: Path) -> None:
    from npubuild.fetch.archives import extract

    with replacing(path) as draft:
        extract(entry / _ARCHIVE, empty_folder(draft))
        remove(path)


def _relocatable(member: "tarfile.TarInfo") -> "tarfile.TarInfo":
    target = os.path.normpath(os.path.join(os.path.dirname(member.name), member.linkname))
    if member.issym() and target.startswith(("/", "../")):
        raise Problem(msg("{0} links outside the artifact, so it would not work elsewhere", member.name))
    return member


KIND = ArtifactAction()
