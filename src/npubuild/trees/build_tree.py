"""Keeps npubuild's own copy of the sources, in which a build may write what it likes.

The folder .npubuild in it says what was copied, and keeps each file once more, so that the tree can be put back without
the checkout. The whole tree may be deleted at any time.
"""

import itertools
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from npubuild.core import Problem, msg, store
from npubuild.core.contents import ContentIds, File, Listing, differing, path_matcher, walk, write_file
from npubuild.core.files import remove, write_atomically
from npubuild.trees.repository import Repository
from npubuild.trees.snapshot import Snapshot, place_of

_OWN_FOLDER = ".npubuild"
_NOT_CONTENT = (f"/{_OWN_FOLDER}", ".git")
_BEING_WRITTEN = "being written"


class _Replaced(TypedDict, total=False):
    # For a path in the checkout, the folder that was read in its place.
    elsewhere: dict[str, str]


class Origin(_Replaced):
    """Says where a build tree came from."""

    checkout: str
    # The commit of each repository, by its path.
    commits: dict[str, str]
    # The sha256 of each file with an uncommitted change, or "deleted".
    edits: dict[str, str]
    # For each patched file, its content id in the checkout, and each line's number there.
    unpatched: dict[str, str]
    line_origins: dict[str, list[int]]


class _TreeFile(TypedDict):
    files: Listing
    origin: Origin


class BuildTree:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.state_file = self.root / _OWN_FOLDER / "tree.json"
        stored = store.load_as(self.state_file, _TreeFile)
        nowhere = Origin(checkout="", commits={}, edits={}, unpatched={}, line_origins={})
        # The patched sources.
        self.files = stored["files"] if stored else {}
        self.origin = stored["origin"] if stored else nowhere

    @staticmethod
    def is_at(folder: Path) -> bool:
        return (folder / _OWN_FOLDER / "copies").is_dir()

    @staticmethod
    def checkout_hash_cache(folder: Path) -> Path:
        """Return the file in which a snapshot for this tree caches the checkout's content ids."""
        return folder / _OWN_FOLDER / "checkout.json"

    @staticmethod
    def build_hash_cache(folder: Path) -> Path:
        """Return the file in which builds in this tree cache the hashes of all that they have read."""
        return folder / _OWN_FOLDER / "states.json"

    def files_used(self, unused: Iterable[str]) -> Listing:
        """Return the sources, except those that a build does not read.

        Each entry is a path from the top, in which `*` stands for any text. With `!` before it, it names files that are
        read after all. The last entry that fits a file decides.
        """
        used = set(self.files)
        for is_exception, entries in itertools.groupby(unused, key=lambda entry: entry.startswith("!")):
            fits = path_matcher(f"/{entry.removeprefix('!')}" for entry in entries).match
            if is_exception:
                used |= {name for name in self.files.keys() - used if fits(name)}
            else:
                used = {name for name in used if not fits(name)}
        return {name: content_id for name, content_id in self.files.items() if name in used}

    def read(self, name: str) -> bytes:
        """Read a source as it was copied, whatever a build has done to it since. A missing one is empty."""
        return self._read_copy(self.files[name]).data if name in self.files else b""

    def place_of(self, name: str) -> Path:
        """Return the person's own path of a file or folder."""
        return Path(place_of(name, self.origin["checkout"], self.origin.get("elsewhere", {})))

    @property
    def checkouts(self) -> dict[str, str]:
        """Map each path in the tree to the folder that it was copied from."""
        return {".": self.origin["checkout"], **self.origin.get("elsewhere", {})}

    @property
    def checkouts_text(self) -> str:
        """Return a text that differs when the tree is copied from other folders."""
        return ":".join(self.checkouts.values())

    def changes_in(self, snapshot: Snapshot) -> list[str]:
        """List the files of the checkout that have changed since the tree was made from it."""
        before = self.files | self.origin["unpatched"]
        return differing({name: content_id for name, content_id in before.items() if content_id}, snapshot.files)

    def sync(self, snapshot: Snapshot, patched: Mapping[str, File | None], origin: Origin) -> list[str]:
        """Write the files that differ from the last sync, and return their names."""
        self._claim()
        wanted = {name: content_id for name, content_id in snapshot.files.items() if name not in patched}
        wanted |= {name: self._keep_copy(file) for name, file in patched.items() if file}
        changed = differing(self.files, wanted)
        for name in changed:
            if name in wanted and name not in patched:
                file = snapshot.read(name)
                if file is None or self._keep_copy(file) != wanted[name]:
                    raise SnapshotOutdated(name)
        replaced = {self.files[name] for name in changed if name in self.files}
        self._save(self.files | dict.fromkeys(changed, _BEING_WRITTEN), self.origin)
        self._write(changed, wanted)
        self._save(wanted, origin)
        for unused in replaced.difference(wanted.values()):
            self._copy_of(unused).unlink(missing_ok=True)
        return changed

    def build_output(self, skip: Iterable[str] = ()) -> Listing:
        """List how the tree differs from the sources: each added or changed file, and "" for a deleted one."""
        ids = ContentIds(self.root, self.root / _OWN_FOLDER / "files.json")
        found = ids.listing({*self.files, *self.extra_files(skip)})
        ids.save()
        return {name: found.get(name, "") for name in differing(self.files, found)}

    def extra_files(self, skip: Iterable[str] = ()) -> list[str]:
        """List the files that are not among the sources."""
        return [name for name in walk(self.root, path_matcher([*_NOT_CONTENT, *skip])) if name not in self.files]

    def put_back(self, names: Iterable[str]) -> None:
        """Restore these files from the sources. Delete one that is not among them."""
        self._write(names, self.files)

    def reset(self, keep: Iterable[str] = ()) -> None:
        """Undo all that builds have done, except new files in the places to keep."""
        self.put_back(self.build_output(keep))

    def make_clean(self, keep: Path) -> None:
        """Make the tree look like a new checkout, except for one folder directly in build/."""
        self.reset(keep=["/build"])
        for path in set(self.root.glob("build/*")) - {keep}:
            remove(path)
        repositories = [self.root / path for path in self.origin["commits"] if (self.root / path / ".git").exists()]
        submodules = {folder / name for folder in repositories for name in Repository(folder).links("HEAD")}
        _remove_empty_folders(self.root, {keep, self.root / _OWN_FOLDER}, submodules)

    def clean_if_mtimes_in_future(self) -> bool:
        """Delete all build output if a file's time is in the future, since make would then miss changes."""
        clock = self.root / _OWN_FOLDER / "clock"
        clock.write_text("The file system's time is the one that counts.\n")
        now = clock.stat().st_mtime_ns
        names = walk(self.root, path_matcher(_NOT_CONTENT))
        ahead = [name for name in names if os.lstat(f"{self.root}/{name}").st_mtime_ns > now]
        if ahead:
            self.put_back(self.extra_files())
            self.put_back(ahead)
        return bool(ahead)

    def _claim(self) -> None:
        if self.files:
            return
        entries = list(self.root.iterdir()) if self.root.exists() else []
        if any(entry.name != _OWN_FOLDER for entry in entries) and not self.is_at(self.root):
            fix = msg("Move it away: npubuild needs this place for its own copy of the sources.")
            raise Problem(msg("this folder was not made by npubuild"), where=self.root, fix=fix)
        self.start_empty()

    def start_empty(self) -> None:
        """Empty a folder of npubuild's own, whatever it holds, and make it a build tree."""
        (self.root / _OWN_FOLDER / "copies").mkdir(parents=True, exist_ok=True)
        for entry in list(self.root.iterdir()):
            if entry.name != _OWN_FOLDER:
                remove(entry)

    def _write(self, names: Iterable[str], wanted: Listing) -> None:
        # Deletions come first, since a file may take a folder's place.
        for name in sorted(names, key=lambda name: name in wanted):
            if name in wanted:
                write_file(self.root, name, self._read_copy(wanted[name]))
            elif not (self.root / name).is_dir() or (self.root / name).is_symlink():
                write_file(self.root, name, None)

    def _copy_of(self, content_id: str) -> Path:
        return self.root / _OWN_FOLDER / "copies" / content_id.replace(" ", "-")

    def _keep_copy(self, file: File) -> str:
        content_id = file.content_id
        write_atomically(self._copy_of(content_id), file.data)
        return content_id

    def _read_copy(self, content_id: str) -> File:
        with suppress(FileNotFoundError):
            file = File(self._copy_of(content_id).read_bytes(), content_id.split()[0])
            if file.content_id == content_id:
                return file
        self.state_file.unlink(missing_ok=True)
        fix = msg("Run the same command: it makes a new one.")
        raise Problem(msg("the build tree is damaged"), where=self.root, fix=fix)

    def _save(self, files: Listing, origin: Origin) -> None:
        store.save(self.state_file, _TreeFile(files=files, origin=origin), indent=None)
        self.files, self.origin = files, origin


def _remove_empty_folders(folder: Path, skipped: set[Path], kept: set[Path]) -> None:
    with os.scandir(folder) as entries:
        inner = [Path(entry) for entry in entries if entry.is_dir(follow_symlinks=False)]
    for path in inner:
        if path not in skipped and path.name != ".git":
            _remove_empty_folders(path, skipped, kept)
            if path not in kept and not os.listdir(path):
                path.rmdir()


class SnapshotOutdated(Exception):
    """Reports that a file was saved between the snapshot and the copy."""
