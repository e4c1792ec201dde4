"""Finds commits on a git server, and fetches them into the cache.

A cache entry is a shallow bare repository with one commit, named after it. It is renamed into place when whole, so a
partial fetch leaves nothing to repair, and it does not matter which mirror it came from.
"""

import os
import re
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from npubuild import step
from npubuild.cache.entries import discard, using
from npubuild.core import Problem, msg
from npubuild.core.files import empty_folder, remove, replacing, write_atomically
from npubuild.core.mirrors import with_mirrors
from npubuild.fetch import lfs
from npubuild.fetch.pace import MIN_BYTES_PER_SECOND, PATIENCE_SECONDS, Turns
from npubuild.trees.repository import Repository, trusting

COMMIT = re.compile("[0-9a-f]{40}")
SHORT_COMMIT = re.compile("[0-9a-f]{7,39}")
_NO_BRANCHES = "npubuild-tags"
_NEVER_PROMPT = {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "0"}
_STALL = {"GIT_HTTP_LOW_SPEED_LIMIT": "1000", "GIT_HTTP_LOW_SPEED_TIME": "60"}
# Twice the usual patience, since a server sends nothing while it packs the commit.
_TRICKLE = {"GIT_HTTP_LOW_SPEED_LIMIT": str(MIN_BYTES_PER_SECOND), "GIT_HTTP_LOW_SPEED_TIME": str(2 * PATIENCE_SECONDS)}
_TOO_MANY_REQUESTS = re.compile("(error:|HTTP) 429")
_PAUSE_SECONDS = 5
# Before git 2.26, only protocol 2 fetches a commit that is not the head of a branch.
_OPTIONS = ("-c", "safe.bareRepository=all", "-c", "protocol.version=2")
_MIRROR_HINT = msg(
    "Check the settings for this URL and ref. If the host is out of reach, name a mirror: git_mirrors=FROM=TO."
)


class Found(NamedTuple):
    commit: str
    is_branch: bool


class Fetcher(NamedTuple):
    cache: Path
    env: Mapping[str, str]
    # From a URL and the name of what is wanted, to the places to try in turn.
    places: Callable[[str, str], list[str]]
    # Each is FROM=TO. They are tried last, and only for a known commit, whose hash proves what they send.
    other_addresses: Sequence[str] = ()
    stall_limit: Mapping[str, str] = _STALL

    def entry(self, commit: str) -> Path:
        return self.cache / "git" / commit

    def look_up(self, url: str, ref: str) -> Found:
        if COMMIT.fullmatch(ref):
            return Found(ref, False)
        # A tag's own line names the tag object; the line with ^{} names its commit.
        names = [f"refs/heads/{ref}", f"refs/tags/{ref}^{{}}", f"refs/tags/{ref}", f"{ref}^{{}}", ref, f"refs/{ref}"]
        answers = []
        for source in self.places(url, ref):
            answered, listing = self._git(Path("/"), "ls-remote", *trusting(source), "--", source, *names)
            answers.append(answered)
            found = {name: commit for commit, name in re.findall(r"^([0-9a-f]{40})\t(.+)$", listing, re.MULTILINE)}
            for name in names:
                if name in found:
                    return Found(found[name], name == names[0])
            if answered and SHORT_COMMIT.fullmatch(ref) and (commit := self._complete(source, ref)):
                return Found(commit, False)
        fix = msg("The repository has no such branch, tag or commit. Check the name.") if all(answers) else _MIRROR_HINT
        raise Problem(msg("could not find '{0}' in {1}", ref, url), fix=fix)

    def note_no_branch(self, commit: str, ref: str) -> None:
        """Record that a ref is not a branch. The lock does not say so, and an offline checkout must know it."""
        if self.was_branch(commit, ref):
            entry = self.entry(commit)
            with suppress(OSError), using(entry), open(entry / _NO_BRANCHES, "a", encoding="utf-8") as file:
                file.write(f"{ref}\n")

    def was_branch(self, commit: str, ref: str) -> bool:
        notes = self.entry(commit) / _NO_BRANCHES
        others = notes.read_text(encoding="utf-8", errors="replace").split() if notes.is_file() else []
        return ref not in others and not commit.startswith(ref) and not re.match(r"HEAD$|refs/|.+/\d+/head$", ref)

    def fetch(self, url: str, commit: str) -> Repository:
        entry = self.entry(commit)
        with using(entry):
            if not _is_whole(entry, commit):
                self._fetch_entry(url, commit, entry)
            if lfs.missing_from(Repository(entry), commit):
                self._fetch_lfs(url, commit, entry)
        return Repository(entry)

    def _fetch_entry(self, url: str, commit: str, entry: Path) -> None:
        if entry.exists():
            step.warn(msg("the cached commit {0} is damaged, so it is fetched again", commit[:12]))
        sources = [*self.places(url, msg("commit {0}", commit)), *with_mirrors([url], self.other_addresses)]
        discard(entry)
        for draft in entry.parent.glob(f".{commit}.*.draft"):
            with suppress(PermissionError):  # it is another user's
                remove(draft)
        with replacing(entry) as draft:
            if not self._fetch_from_any(list(dict.fromkeys(sources)), commit, draft):
                raise Problem(msg("could not fetch commit {0} of {1}", commit[:12], url), fix=_MIRROR_HINT)
            remove(draft / "FETCH_HEAD")  # it names the URL

    def _fetch_lfs(self, url: str, commit: str, entry: Path) -> None:
        """Try to fetch the LFS files. Many builds need none of them, so a failure is no error."""
        with suppress(Problem, OSError), tempfile.TemporaryDirectory() as folder:
            # Fetch in a scratch repository, since git-lfs writes the URL into the settings and into its logs.
            scratch = Repository.create(Path(folder), bare=True)
            write_atomically(scratch.folder / "objects/info/alternates", f"{entry}/objects\n")
            write_atomically(scratch.folder / "shallow", f"{commit}\n")
            for source in self.places(url, msg("commit {0}", commit)):
                remote = Path(source).as_uri() if os.path.isabs(source) else source
                if self._git(scratch.folder, "-c", f"remote.origin.url={remote}", "lfs", "fetch", "origin", commit)[0]:
                    lfs.copy_objects(scratch.folder, entry)
                    return

    def _git(self, folder: Path, *words: str) -> tuple[bool, str]:
        env = {**self.env, **_NEVER_PROMPT, **self.stall_limit}
        succeeded, output = step.attempt(["git", *_OPTIONS, *words], folder, env)
        print(output, end="")
        return succeeded, output

    def _complete(self, source: str, short_commit: str) -> str:
        with tempfile.TemporaryDirectory() as folder:
            history = Repository.create(Path(folder), bare=True)
            return history.commit(short_commit) if self._fetch_history(history, source) else ""

    def _fetch_from_any(self, sources: list[str], commit: str, folder: Path) -> bool:
        turns, busy = Turns(sources), set[str]()
        for source, may_leave in turns:
            if source in busy:
                time.sleep(_PAUSE_SECONDS)
            fetcher = self._replace(stall_limit=_TRICKLE) if may_leave else self
            succeeded, complaint = fetcher._fetch_from(source, commit, folder)
            if succeeded:
                return True
            if _TOO_MANY_REQUESTS.search(complaint):
                busy.add(source)
                turns.put_off(source)
            elif may_leave and "too slow" in complaint:
                turns.put_off(source)
        return False

    def _fetch_from(self, source: str, commit: str, folder: Path) -> tuple[bool, str]:
        Repository.create(empty_folder(folder), bare=True)
        succeeded, complaint = self._fetch_one(folder, source, commit)
        if succeeded or not re.search("unadvertised|not our ref|shallow", complaint):
            return succeeded, complaint
        # This server hands out no single commits.
        history = Repository.create(folder / "history", bare=True)
        succeeded = self._fetch_history(history, source) and self._fetch_one(folder, str(history.folder), commit)[0]
        remove(history.folder)
        return succeeded, complaint

    def _fetch_history(self, repository: Repository, source: str) -> bool:
        refs = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
        return self._git(repository.folder, "fetch", "--quiet", *trusting(source), "--", source, *refs)[0]

    def _fetch_one(self, folder: Path, source: str, commit: str) -> tuple[bool, str]:
        words = ("-c", "fetch.unpackLimit=1", "fetch", "--quiet", "--no-tags", "--depth=1", *trusting(source))
        return self._git(folder, *words, "--", source, f"+{commit}:refs/heads/pin")


def _is_whole(entry: Path, commit: str) -> bool:
    """Tell whether a cache entry is whole. git reads every object, and compares it with its hash."""
    if not entry.is_dir() or Repository(entry).commit("refs/heads/pin") != commit:
        return False
    return bool(Repository(entry).git("rev-list", "--objects", "--verify-objects", commit, check=False))
