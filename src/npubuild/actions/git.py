"""Pins a branch, tag or commit, fetches it and its submodules into the cache, and checks them out.

A cache entry is a shallow bare repository with one commit, named after it. It is renamed into place when whole, so a
partial fetch leaves nothing to repair, and it does not matter which mirror it came from.
"""

import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from npubuild import step
from npubuild.actions.job import Job, as_user, with_mirrors
from npubuild.errors import Problem
from npubuild.files import empty_folder, locked, remove, replacing
from npubuild.redact import without_credentials
from npubuild.sources import checkout
from npubuild.sources.patching import PatchedTree
from npubuild.sources.repository import Repository, Submodule
from npubuild.sources.tree import SourceTree, set_aside

_COMMIT = re.compile("[0-9a-f]{40}")
_NEVER_PROMPT = {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "0"}
_STALL = {"GIT_HTTP_LOW_SPEED_LIMIT": "1000", "GIT_HTTP_LOW_SPEED_TIME": "60"}
_MIRROR_HINT = "Check repo= and branch=. If the host is out of reach, name a mirror: git_mirrors=FROM=TO."


class Part(NamedTuple):
    path: str
    url: str
    commit: str
    submodules: list[Submodule]


def perform(job: Job) -> None:
    url, ref, top = job.spec["url"], job.spec["ref"], Path(job.spec["into"]).resolve()
    asked = {"url": without_credentials(url), "ref": ref}
    if job.refresh or any(job.pin.get(key) != value for key, value in asked.items()):
        job.require_unlocked(ref)
        commit = _resolve(job, url, ref)
    elif not _COMMIT.fullmatch(commit := str(job.pin.get("commit"))):
        raise Problem(f"the lock pins '{commit}', which is no commit", fix="Restore npubuild.lock, or run `update`.")
    parts = list(_fetch_all(job, "", url, commit))
    _check_out_all(job, top, parts)
    step.publish(pinned=commit)
    step.tell("pin", {**asked, "commit": commit, "submodules": {part.path: part.commit for part in parts[1:]}})


def _remote(*words: str | Path, cwd: Path) -> tuple[bool, str]:
    ok, output = step.attempt(["git", "-c", "safe.bareRepository=all", *words], cwd, as_user() | _NEVER_PROMPT | _STALL)
    print(output, end="")
    return ok, output


def _urls(job: Job, url: str, what: str) -> list[str]:
    job.require_network(f"{what} of {url}")
    return with_mirrors([url], job.settings["git_mirrors"])


def _resolve(job: Job, url: str, ref: str) -> str:
    if _COMMIT.fullmatch(ref):
        return ref
    # A tag's own line names the tag object; the line with ^{} names its commit.
    names = [f"refs/heads/{ref}", f"refs/tags/{ref}^{{}}", f"refs/tags/{ref}", ref]
    for source in _urls(job, url, ref):
        ok, listing = _remote("ls-remote", "--", source, *names, cwd=Path(job.state))
        found = {name: commit for commit, name in re.findall(r"^([0-9a-f]{40})\t(.+)$", listing, re.MULTILINE)}
        if commit := next((found[name] for name in names if name in found), ""):
            return str(commit)
        if ok and re.fullmatch("[0-9a-f]{7,39}", ref):
            history = _new_bare(Path(job.state, "tmp", f"{job.step}.history"))
            commit = history.commit(ref) if _fetch_history(history, source) else ""
            remove(history.folder)
            if commit:
                return commit
    raise Problem(f"could not find '{ref}' in {url}", fix=_MIRROR_HINT)


def _new_bare(folder: Path) -> Repository:
    repository = Repository(empty_folder(folder))
    repository.git("init", "--quiet", "--bare", "--template=")
    return repository


def _fetch_history(repository: Repository, source: str) -> bool:
    return _remote(
        "fetch",
        "--quiet",
        "--",
        source,
        "+refs/heads/*:refs/heads/*",
        "+refs/tags/*:refs/tags/*",
        cwd=repository.folder,
    )[0]


def _fetch_one(bare: Repository, source: str, commit: str) -> tuple[bool, str]:
    words = ("-c", "fetch.unpackLimit=1", "fetch", "--quiet", "--no-tags", "--depth=1", "--", source)
    return _remote(*words, f"+{commit}:refs/heads/pin", cwd=bare.folder)


def _fetch(job: Job, url: str, commit: str) -> Repository:
    entry = Path(job.cache, "git", commit)
    with locked(entry):
        if entry.is_dir() and Repository(entry).git("rev-list", "--objects", "--count", commit, check=False):
            os.utime(entry)
            return Repository(entry)
        sources = _urls(job, url, f"commit {commit}")
        for stale in (entry, *entry.parent.glob(f".{commit}.*.draft")):
            remove(stale)
        with replacing(entry) as draft:
            for source in sources:
                ok, complaint = _fetch_one(_new_bare(draft), source, commit)
                if not ok and re.search("unadvertised|not our ref|shallow", complaint):
                    # This server hands out no single commits.
                    history = _new_bare(draft / "history")
                    ok = (
                        _fetch_history(history, source)
                        and _fetch_one(Repository(draft), str(history.folder), commit)[0]
                    )
                    remove(history.folder)
                if ok:
                    remove(draft / "FETCH_HEAD")  # it names the URL
                    return Repository(entry)
            raise Problem(f"could not fetch commit {commit[:12]} of {url}", fix=_MIRROR_HINT)


def _fetch_all(job: Job, path: str, url: str, commit: str) -> Iterator[Part]:
    """Parents come before their submodules."""
    submodules = _fetch(job, url, commit).submodules(commit, url)
    yield Part(path, without_credentials(url), commit, submodules)
    with ThreadPoolExecutor(4) as pool:
        for parts in pool.map(lambda s: list(_fetch_all(job, os.path.join(path, s.path), s.url, s.commit)), submodules):
            yield from parts


def _check_out_all(job: Job, top: Path, parts: list[Part]) -> None:
    state, current = Path(job.state), checkout.pinned_commit(top)
    if not current and top.exists() and any(top.iterdir()) and not top.is_relative_to(state.parent.resolve()):
        raise Problem("this folder was not cloned by npubuild", where=top, fix="Move it, or change 'into'.")
    if current and current != parts[0].commit:
        tree = SourceTree(top, state)
        tree.end_build()
        tree.set_generated_aside()
        PatchedTree(top, state).apply([])
        nested = [prefix.rstrip("/") for prefix, _ in Repository(top).with_nested()]
        if dropped := sorted(set(nested[1:]) - {part.path for part in parts}):
            step.note(f"{', '.join(dropped)} left the sources, and went to {set_aside(state, top, dropped)}")
    for part in parts:
        folder = top / part.path
        if shelf := checkout.check_out(folder, Path(job.cache, "git", part.commit), part.commit, part.url, state):
            step.warn(f"{part.path or top.name} was not a whole checkout; what it held is in {shelf}")
        for submodule in part.submodules:  # so that a build's own `git submodule update` finds nothing to do
            Repository(folder).git("config", f"submodule.{submodule.name}.url", without_credentials(submodule.url))
        step.made(folder / ".git" / "HEAD", *sorted(folder.glob("[!.]*"), key=Path.is_dir)[:1])
