"""Writes a bundle, and opens one into a workspace and its cache."""

import io
import json
import tarfile
from collections.abc import Mapping
from pathlib import Path
from typing import TypedDict

from npubuild.bundle import verify
from npubuild.cache.entries import discard, using
from npubuild.core import store
from npubuild.core.errors import Problem
from npubuild.core.files import empty_folder, fingerprint, remove, replacing, sha256_of
from npubuild.core.layout import Workspace
from npubuild.core.messages import msg
from npubuild.trees.ownership import set_aside


class _Opened(TypedDict):
    path: str
    identity: str
    entries: list[str]


def write_bundle(target: Path, files: Mapping[str, Path], about: Mapping[str, object]) -> None:
    listing = {"format": verify.FORMAT, **about, "files": {name: sha256_of(path) for name, path in files.items()}}
    text = json.dumps({**listing, "seal": verify.seal(listing)}, indent=1).encode()
    with replacing(target) as draft, tarfile.open(draft, "w") as tar:
        member = tarfile.TarInfo(verify.LISTING)
        member.size = len(text)
        tar.addfile(member, io.BytesIO(text))
        for name, path in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = path.stat().st_size, 0o755 if path.stat().st_mode & 0o100 else 0o644
            with open(path, "rb") as content:
                tar.addfile(member, content)


def open_bundle(path: Path, workspace: Workspace, arch: str) -> list[str]:
    """Returns notes for the user. It does nothing for the bundle that was opened last, so that the lock may move on."""
    note, identity = workspace.state / "bundle.json", fingerprint(path)
    opened = store.load_as(note, _Opened)
    is_the_same = opened and opened["path"] == str(path) and identity in (opened["identity"], "absent")
    if opened and is_the_same and all((workspace.cache / entry).exists() for entry in opened["entries"]):
        return []
    try:
        listing = verify.verify(str(path))
    except verify.BadBundle as fault:
        raise Problem(
            str(fault), where=path, fix=msg("Copy it again, or make a new one with `{program} bundle`.")
        ) from None
    if listing["arch"] != arch:
        raise Problem(
            msg("it is for {0}, not {1}", listing["arch"], arch), where=path, fix=msg("Make one with --arch={0}.", arch)
        )
    draft = empty_folder(workspace.cache / f".bundle-{listing['seal'][:16]}-{workspace.root.name}")
    verify.copy_out(str(path), ("cache/", "workspace/"), lambda name: str(draft / name))
    entries = [str(entry.relative_to(draft / "cache")) for entry in draft.glob("cache/*/*")]
    for entry in entries:
        with using(workspace.cache / entry):
            discard(workspace.cache / entry)
            (draft / "cache" / entry).rename(workspace.cache / entry)
    notes = _place_files(draft / "workspace", workspace)
    remove(draft)
    store.save(note, _Opened(path=str(path), identity=identity, entries=entries))
    return notes


def _place_files(folder: Path, workspace: Workspace) -> list[str]:
    notes = []
    for file in filter(Path.is_file, folder.rglob("*")):
        name = str(file.relative_to(folder))
        if fingerprint(workspace.root / name) not in ("absent", fingerprint(file)):
            notes.append(
                msg(
                    "the bundle has another {0}; yours is in {1}",
                    name,
                    set_aside(workspace.work, workspace.root, [name]),
                )
            )
        with replacing(workspace.root / name) as copy:
            copy.write_bytes(file.read_bytes())
    return notes
