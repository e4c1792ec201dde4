"""Compares a snapshot with its commits, to find what a person has changed and what each file was before."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property

from npubuild.core import msg
from npubuild.core.contents import SUBMODULE, File, Listing, differing
from npubuild.core.redact import without_credentials
from npubuild.trees.repository import PIN, Repository, links_in
from npubuild.trees.snapshot import TOP, Snapshot


def _joined(repository: str, name: str) -> str:
    return name if repository == TOP else f"{repository}/{name}"


def _within(repository: str, name: str) -> str:
    return name if repository == TOP else name.removeprefix(f"{repository}/")


def _last_from_a_remote(repository: Repository) -> str:
    """Return the newest commit in HEAD's history that a remote's branch has too, or ""."""
    remote = set(repository.git("for-each-ref", "--format=%(objectname)", "refs/remotes").split())
    return repository.git("merge-base", "HEAD", *remote, check=False) if remote else ""


def _fork_point(repository: Repository, release_refs: Sequence[str]) -> str:
    """Return the commit at which HEAD left the first of these branches or tags that is there, or else ""."""
    for name in release_refs:
        # A local branch comes last, since it may hold the person's own commits.
        for patterns in ([f"refs/remotes/*/{name}", f"refs/tags/{name}"], [f"refs/heads/{name}"]):
            if tips := repository.git("for-each-ref", "--format=%(refname)", *patterns).split():
                return repository.git("merge-base", "HEAD", *tips, check=False)
    return ""


class History:
    def __init__(self, snapshot: Snapshot, release_refs: Sequence[str] = ()) -> None:
        """Read a snapshot's history. `release_refs` name the release that it is built as, the likeliest first."""
        self.snapshot, self._release_refs = snapshot, release_refs
        # The repositories whose base commit is only a guess: it may include commits that the person has pushed.
        self.guessed: list[str] = []
        self.origin = cache(self._find_origin)
        self._listing = cache(self._read_listing)

    def uncommitted(self) -> list[str]:
        """List the files that are new, changed or deleted since the last commit of their repository."""
        return self._changed_since(self.snapshot.commits)

    def changed_since_origin(self) -> list[str]:
        """List the uncommitted files, and those that the person's own commits have changed."""
        return self._changed_since({path: self.origin(path) for path in self.snapshot.commits})

    def moved_submodules(self) -> Iterator[tuple[str, str, str]]:
        """Yield each submodule that may have been left behind: its path, its parent's pin, and its own commit."""
        commits = self.snapshot.commits
        for parent, commit in commits.items():
            for name, pinned in links_in(self._listing(parent, commit)).items():
                path = _joined(parent, name)
                if commits.get(path, pinned) != pinned and not self._is_being_worked_on(path, pinned):
                    yield path, pinned, commits[path]

    def _is_being_worked_on(self, path: str, pinned: str) -> bool:
        repository = self._repository(path)
        return path in self.snapshot.elsewhere or bool(repository.branch()) or repository.is_on_top_of(pinned)

    def public_urls(self) -> dict[str, str]:
        """Return the origin of each repository that has one on a server, without credentials."""
        repositories = {path: self._repository(path) for path in self.snapshot.commits}
        asked = {path: each.start("config", "--local", "remote.origin.url") for path, each in repositories.items()}
        found = {}
        for path, process in asked.items():
            url = os.fsdecode(repositories[path].finish(process, check=False)).strip()
            url = re.sub(r"^[\w.-]+@([\w.-]+):", r"ssh://\1/", url)
            if re.fullmatch(r"(https?|ssh|git)://\S+", url):
                found[path] = without_credentials(url)
        return found

    def _find_origin(self, path: str) -> str:
        """Find the commit that the person started from: npubuild's pin, the parent's pin, or one of the release.

        A repository that its parent does not know has none, and so all its files are new.
        """
        repository = self._repository(path)
        if path not in self.snapshot.elsewhere and (pin := repository.commit(PIN)):
            return pin
        parent = self.snapshot.repository_of(path)
        if path == TOP or parent not in self.snapshot.commits:
            return _fork_point(repository, self._release_refs) or self._guess_origin(path)
        pinned = links_in(self._listing(parent, self.origin(parent))).get(_within(parent, path))
        if not pinned:
            return ""
        return self._holder_of(path, pinned).commit(pinned) or self._guess_origin(path)

    def _guess_origin(self, path: str) -> str:
        self.guessed.append(path)
        return _last_from_a_remote(self._repository(path)) or self.snapshot.commits[path]

    def _holder_of(self, path: str, commit: str) -> Repository:
        """Return the repository to read a commit from. A lone checkout may lack one that the submodule has."""
        own, submodule = self._repository(path), Repository(self.snapshot.root / path)
        if path in self.snapshot.elsewhere and not own.commit(commit) and submodule.is_checked_out():
            return submodule
        return own

    def earlier_versions(self, name: str) -> list[File | None]:
        """Return a file as it is at the origin and at HEAD, or nothing if it is in no repository."""
        path = self.snapshot.repository_of(name)
        if path not in self.snapshot.commits:
            return []
        commits, inner_name = dict.fromkeys([self.origin(path), self.snapshot.commits[path]]), _within(path, name)
        return [self._holder_of(path, commit).file_at(commit, inner_name) if commit else None for commit in commits]

    def differences_from(self, locked: Mapping[str, str]) -> list[str]:
        """Describe how the sources differ from these commits."""
        commits = self.snapshot.commits
        found = []
        for path in differing(locked, commits):
            label = msg("the top repository") if path == TOP else path
            here, there = (each.get(path, "")[:12] or msg("no commit") for each in (commits, locked))
            found.append(msg("{0} is at {1}, and the lock has {2}", label, here, there))
        return found + [msg("{0} has an uncommitted change", name) for name in self.uncommitted()]

    def _repository(self, path: str) -> Repository:
        return Repository(self.snapshot.path_of(path))

    def _read_listing(self, path: str, commit: str) -> Listing:
        return self._holder_of(path, commit).listing(commit) if commit else {}

    @cached_property
    def _files_by_repository(self) -> dict[str, Listing]:
        found: dict[str, Listing] = {path: {} for path in (*self.snapshot.commits, TOP)}
        owner_of_folder: dict[str, str] = {}
        for name, content_id in self.snapshot.files.items():
            folder = name.rpartition("/")[0]
            if folder not in owner_of_folder:
                owner_of_folder[folder] = self.snapshot.repository_of(name)
            owner = owner_of_folder[folder]
            found[owner][name if owner == TOP else name[len(owner) + 1 :]] = content_id
        return found

    def _changed_since(self, commits: Mapping[str, str]) -> list[str]:
        changed = []
        for path, commit in commits.items():
            committed = self._listing(path, commit)
            names = self._repository(path).changed_on_disk(committed, self._files_by_repository[path])
            changed += [_joined(path, name) for name in names if not committed.get(name, "").startswith(SUBMODULE)]
        return sorted(map(os.path.normpath, changed))
