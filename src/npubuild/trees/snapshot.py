"""Reads what git sees in a checkout: tracked files as they are on disk, and untracked ones that are not ignored.

Nothing here writes to the checkout.
"""

import os
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from npubuild.core import Problem, msg
from npubuild.core.contents import LINK, SUBMODULE, ContentIds, File, Listing, path_matcher, read_file, walk
from npubuild.core.files import digest_of
from npubuild.trees.repository import Repository

TOP = "."
_LIST_FILES = ("ls-files", "-z", "-t", "--stage", "--others", "--exclude-standard")
# What editors and Python leave behind.
NEVER_SOURCES = (
    *(".git", ".npubuild", "__pycache__", "/compile_commands.json", "/.cache", ".vscode", ".idea", ".DS_Store"),
    *(".*.sw?", "*~", ".#*"),
)


class Leftovers(NamedTuple):
    """Recognises the untracked files that a build by hand leaves in a checkout."""

    patterns: Sequence[str] = ()
    # The permissions that the project's generators give to their output, in octal.
    mode: str = ""


class _RepositoryListing(NamedTuple):
    """Lists what one repository or folder holds, as paths from the top of the checkout."""

    tracked: list[str]
    untracked: list[str]
    submodules: list[str]
    other_repositories: list[str]
    # The content id in git's index of each file that a sparse checkout may have left out.
    sparse: Listing


def _read_listing(prefix: str, listing: bytes) -> _RepositoryListing:
    """Parse git's listing. A row is "? PATH" if it is untracked, and else "TAG MODE HASH STAGE", a tab, and PATH."""
    seen = _RepositoryListing([], [], [], [], {})
    for row in os.fsdecode(listing).split("\0")[:-1]:
        if row[0] != "?":
            names = seen.submodules if row.startswith(SUBMODULE, 2) else seen.tracked
            names.append(prefix + row.partition("\t")[2])
            if row[0] == "S" and names is seen.tracked:
                seen.sparse[names[-1]] = " ".join(row.split(" ")[1:3])
        elif row.endswith("/"):
            seen.other_repositories.append(prefix + row[2:-1])
        else:
            seen.untracked.append(prefix + row[2:])
    return seen


class _Folder:
    """Represents a repository or a plain folder. git starts to list a repository at once, while other work goes on."""

    def __init__(self, path: Path, prefix: str) -> None:
        self.prefix, self._path = prefix, path
        self._repository = Repository(self._path)
        self._listing = self._repository.start(*_LIST_FILES) if (self._path / ".git").exists() else None

    def seen(self) -> _RepositoryListing:
        if self._listing:
            return _read_listing(self.prefix, self._repository.finish(self._listing))
        names = walk(self._path, path_matcher(NEVER_SOURCES))
        return _RepositoryListing([], [self.prefix + name for name in names], [], [], {})

    def commit(self) -> str:
        return self._repository.head() if self._listing else ""


def place_of(name: str, checkout: str, elsewhere: Mapping[str, str]) -> str:
    """Return the person's own path of a file or folder of the sources."""
    holders = elsewhere and [path for path in elsewhere if f"{name}/".startswith(f"{path}/")]
    if not holders:
        return f"{checkout}/{name}"
    innermost = max(holders, key=len)
    return elsewhere[innermost] + name.removeprefix(innermost)


class Snapshot:
    def __init__(
        self, root: Path, leftovers: Leftovers, cache_file: Path | None = None, elsewhere: Mapping[str, Path] = {}
    ) -> None:
        """Take the snapshot. `elsewhere` maps a path in the checkout to the folder that is read in its place."""
        for folder in (root, *elsewhere.values()):
            if not folder.is_dir():
                fix = msg("Correct the setting that names the sources.")
                raise Problem(msg("there is no such folder"), where=folder, fix=fix)
        self.root = root.resolve()
        self.elsewhere = {path: str(folder.resolve()) for path, folder in elsewhere.items()}
        self._only_in_git = set[str]()
        self.files: Listing = {}
        # The commit of each repository, by its path. The path of the top one is TOP.
        self.commits: dict[str, str] = {}
        self.left_out: list[str] = []
        self._leftover_patterns = tuple(leftovers.patterns)
        self._leftover_mode = int(leftovers.mode, 8) if leftovers.mode else None
        top = _Folder(self.root, "")
        # By its whole path, since a file may lie outside the root.
        self._ids = ContentIds(Path("/"), cache_file)
        self._add_folder(top, (self.root,))
        for path, place in self.elsewhere.items():
            self._add_folder(_Folder(Path(place), f"{path}/"), (self.root, Path(place)))
        self._ids.save()

    @property
    def digest(self) -> str:
        return digest_of([self.files, self.commits, self.elsewhere] if self.elsewhere else [self.files, self.commits])

    def path_of(self, name: str) -> Path:
        return Path(place_of(name, str(self.root), self.elsewhere))

    def read(self, name: str) -> File | None:
        if name not in self.files:
            return None
        if name in self._only_in_git:
            return self._read_from_git(name)
        return read_file(self.path_of(name), follow_link=not self.files[name].startswith(LINK))

    def _read_from_git(self, name: str) -> File:
        repository, (mode, digest) = Repository(self.path_of(self.repository_of(name))), self.files[name].split()
        try:  # a partial clone would fetch it, and so write to the checkout
            return File(repository.output("-c", "protocol.allow=never", "cat-file", "blob", digest), mode)
        except Problem:
            what = msg("this checkout is sparse, and git has not fetched {0}", name)
            raise Problem(what, where=repository.folder, fix=msg("Run `git sparse-checkout disable`.")) from None

    def _id_of(self, name: str, follow_link: bool = False) -> str:
        return self._ids.of(place_of(name, str(self.root), self.elsewhere)[1:], follow_link)

    def repository_of(self, name: str) -> str:
        """Return the path of the innermost repository that holds a file."""
        while name := name.rpartition("/")[0]:
            if name in self.commits:
                return name
        return TOP

    def _add_folder(self, folder: _Folder, entered: tuple[Path, ...]) -> None:
        """Add a folder's files. `entered` are the real folders that links have led through on the way here."""
        seen = folder.seen()
        if commit := folder.commit():
            self.commits[folder.prefix.rstrip("/") or TOP] = commit
        links, inner_folders = [], []
        for name in [*seen.submodules, *filter(self._is_source, seen.other_repositories)]:
            if name in self.elsewhere:
                continue
            if self.path_of(name).is_symlink():
                links.append(name)
            elif self.path_of(name).is_dir():
                inner_folders.append(_Folder(self.path_of(name), f"{name}/"))
        links += self._add_files(seen)
        for inner in inner_folders:
            self._add_folder(inner, entered)
        for name in links:
            self._add_link(name, entered)

    def _add_files(self, seen: _RepositoryListing) -> list[str]:
        """Add files, and return the links among them, which are not added yet."""
        links = []
        for name in [*seen.tracked, *filter(self._is_source, seen.untracked)]:
            content_id = self._id_of(name)
            if content_id.startswith(LINK):
                links.append(name)
            elif content_id:
                self.files[name] = content_id
            elif name in seen.sparse:
                self.files[name] = seen.sparse[name]
                self._only_in_git.add(name)
        return links

    def _is_source(self, untracked: str) -> bool:
        within = (untracked.removeprefix(f"{path}/") for path in self.elsewhere)
        if any(map(path_matcher(NEVER_SOURCES).match, (untracked, *within))):
            return False
        if path_matcher(self._leftover_patterns).match(untracked) or self._has_leftover_mode(untracked):
            self.left_out.append(untracked)
            return False
        return True

    def _has_leftover_mode(self, name: str) -> bool:
        try:
            info = os.lstat(self.path_of(name))
        except FileNotFoundError:
            return False
        return stat.S_ISREG(info.st_mode) and stat.S_IMODE(info.st_mode) == self._leftover_mode

    def _add_link(self, name: str, entered: tuple[Path, ...]) -> None:
        """Add a link that works inside a copy of the tree as a link. Replace any other by its target."""
        for inside in [other for other in self.files if other.startswith(f"{name}/")]:
            del self.files[inside]  # git still tracks the files of the folder that the link has replaced
        path = self.path_of(name)
        spelled = os.path.normpath(os.path.join(os.path.dirname(name), os.readlink(path)))
        stays_inside = spelled.split("/")[0] not in ("", "..")
        if stays_inside or not os.path.exists(path):
            self.files[name] = self._id_of(name)
        elif path.is_file():
            self.files[name] = self._id_of(name, follow_link=True)
        elif path.is_dir():
            target = path.resolve()
            goes_in_a_circle = any(folder.is_relative_to(target) for folder in (*entered, path.parent.resolve()))
            if not goes_in_a_circle:
                self._add_folder(_Folder(path, f"{name}/"), (*entered, target))
