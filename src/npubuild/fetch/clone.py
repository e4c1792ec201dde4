"""Decides the commit of a repository and of each submodule, fetches them, and checks them out."""

import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypedDict

from npubuild import step
from npubuild.core import Problem, document, msg, unknown
from npubuild.core.document import Data
from npubuild.core.environment import as_user
from npubuild.core.job import Job, Pin
from npubuild.core.mirrors import with_mirrors
from npubuild.core.redact import without_credentials
from npubuild.fetch import lfs
from npubuild.fetch.checkout import Target, check_out, is_own_checkout
from npubuild.fetch.commits import COMMIT, Fetcher
from npubuild.trees.in_place import PatchedFolder, SourceTree
from npubuild.trees.repository import PIN, Repository, Submodule


class Replacement(TypedDict):
    """Names another source for a submodule. The url defaults to the submodule's own, and the ref to its HEAD."""

    url: str
    ref: str


class Spec(TypedDict):
    url: str
    ref: str
    # Tried in turn if the repository does not have `ref`.
    other_refs: list[str]
    into: str
    # The folders whose files in Git LFS the build needs.
    lfs: list[str]
    submodules: dict[str, Replacement]
    # Each is FROM=TO: where else a pinned commit can be had.
    other_addresses: list[str]
    # The submodules that the build does not read. One that cannot be fetched stays empty.
    optional: list[str]


def clone(job: Job) -> None:

    lfs.put_on_path()
    chooser, state = _Chooser(job), Path(job.state)
    targets = chooser.fetch()
    top = chooser.top
    if is_own_checkout(top):
        if Repository(top).commit(PIN) != targets[0].commit:
            # For a recipe that patches or builds in this folder. Its later steps do both again.
            SourceTree(top, state).set_generated_aside()
            PatchedFolder(top, state).apply([])
    elif top.exists() and any(top.iterdir()) and not top.is_relative_to(state.parent):
        fix = msg("Move it, or change 'into'.")
        raise Problem(msg("this folder was not cloned by npubuild"), where=top, fix=fix)
    check_out(targets, state.parent)
    _check_lfs(targets, job.spec["lfs"])
    for target in targets:  # one file stands for the rest, so that an emptied folder is noticed
        step.made(target.folder / ".git", *sorted(target.folder.glob("[!.]*"), key=Path.is_dir)[:1])
    step.publish(pinned=targets[0].commit)
    step.tell("pin", chooser.pin(targets))


def _mapping_in(pin: Pin, key: str) -> Mapping[str, Data]:
    return document.fields(pin.get(key), msg("'{0}' in the lock", key))


def _check_lfs(targets: list[Target], needed: list[str]) -> None:
    """Fail if a needed LFS file is missing, so that the next run tries again."""

    for target in targets:
        pointers = lfs.still_pointers(target.folder, Repository(target.cache_entry), target.commit)
        if pointers and not needed:
            warning = msg(
                "the Git LFS files of {0} could not be fetched, and stay pointers. Is git-lfs installed?", target.url
            )
            step.warn(warning)
        for path in pointers:
            if any(path.is_relative_to(targets[0].folder / folder) for folder in needed):
                fix = lfs.HOW_TO_GET_IT
                if lfs.is_installed():
                    fix = msg("git-lfs could not fetch it: its output above says why.")
                raise Problem(msg("the build needs this file, which is kept in Git LFS"), where=path, fix=fix)


class _Choice(NamedTuple):
    url: str
    commit: str
    # Empty unless the commit was asked for by a branch's name.
    branch: str = ""


class _Chooser:
    """Decides the commit of each repository, and has it in the cache."""

    def __init__(self, job: Job) -> None:

        self._job = job
        self._spec: Spec = job.spec
        self._fetcher = Fetcher(Path(job.cache), as_user(), self._places, self._spec["other_addresses"])
        self._replaced: dict[str, dict[str, str]] = {}
        # The commit of each optional submodule that could not be fetched.
        self._left_out: dict[str, str] = {}
        self.top = Path(self._spec["into"]).resolve()
        self._ref = self._ref_to_use()

    def fetch(self) -> list[Target]:
        """Fetch all repositories, and list them with parents before their submodules."""
        url, ref = self._spec["url"], self._ref
        pin = self._job.pin_for(_request(url, ref))
        targets = list(self._fetch_all(".", self._choose(url, ref, pin and pin.get("commit"))))
        paths = [os.path.relpath(target.folder, self.top) for target in targets[1:]]
        if missing := sorted(self._spec["submodules"].keys() - set(paths)):
            raise unknown(msg("submodule"), missing[0], paths)
        return targets

    def pin(self, targets: list[Target]) -> Pin:
        submodules = {os.path.relpath(target.folder, self.top): target.commit for target in targets[1:]}
        submodules |= self._left_out  # so that the lock does not depend on the network
        pin = {**_request(self._spec["url"], self._ref), "commit": targets[0].commit, "submodules": submodules}
        return {**pin, "replaced": self._replaced} if self._replaced else pin

    def _ref_to_use(self) -> str:
        """Return the ref that the lock pins, or else the first one that the repository has."""
        url, refs = self._spec["url"], list(dict.fromkeys([self._spec["ref"], *self._spec["other_refs"]]))
        pinned = [ref for ref in refs if self._job.pin_for(_request(url, ref))]
        if pinned or len(refs) == 1 or self._job.locked:
            return (pinned or refs)[0]
        for ref in refs:
            with suppress(Problem):
                self._fetcher.look_up(url, ref)
                if ref != refs[0]:
                    step.note(msg("the repository has no {0}, so {1} is used", refs[0], ref))
                return ref
        fix = msg("Check the URL, or name another ref.")
        raise Problem(msg("could not find any of {0} in {1}", ", ".join(refs), url), fix=fix)

    def _places(self, url: str, what: str) -> list[str]:
        self._job.require_network(msg("{0} of {1}", what, url))
        return with_mirrors([url], self._job.git_mirrors)

    def _choose(self, url: str, ref: str, pinned: object) -> _Choice:

        if not pinned:
            self._job.require_unlocked(ref)
            commit, is_branch = self._fetcher.look_up(url, ref)
        elif COMMIT.fullmatch(commit := str(pinned)):
            is_branch = self._fetcher.was_branch(commit, ref)
            if not self._fetcher.entry(commit).exists():  # the network is needed anyway
                with suppress(Problem):
                    is_branch = self._fetcher.look_up(url, ref).is_branch
        else:
            fix = msg("Restore npubuild.lock, or run `update`.")
            raise Problem(msg("the lock pins '{0}', which is no commit", pinned), fix=fix)
        self._fetcher.fetch(url, commit)
        if not is_branch:
            self._fetcher.note_no_branch(commit, ref)
        return _Choice(url, commit, ref if is_branch else "")

    def _choose_submodule(self, path: str, own: _Choice) -> _Choice:
        if path not in self._spec["submodules"]:
            self._fetcher.fetch(own.url, own.commit)
            return own
        url, ref = self._spec["submodules"][path]["url"] or own.url, self._spec["submodules"][path]["ref"]
        self._replaced[path] = _request(url, ref)
        if self._job.refresh:
            return self._choose(url, ref, None)
        for pin in self._job.pins:
            if _mapping_in(pin, "replaced").get(path) == self._replaced[path]:
                return self._choose(url, ref, _mapping_in(pin, "submodules").get(path))
        return self._choose(url, ref, None)

    def _fetch_all(self, path: str, choice: _Choice) -> Iterator[Target]:

        def fetch_submodule(submodule: Submodule) -> list[Target]:
            its_path = os.path.normpath(f"{path}/{submodule.path}")
            try:
                its_choice = self._choose_submodule(its_path, _Choice(submodule.url, submodule.commit))
            except Problem:
                if its_path not in self._spec["optional"]:
                    raise
                step.note(msg("the submodule {0} could not be fetched. The build does not need it", its_path))
                self._left_out[its_path] = submodule.commit
                return []
            return list(self._fetch_all(its_path, its_choice))

        entry = self._fetcher.entry(choice.commit)
        submodules = Repository(entry).submodules(choice.commit, choice.url)
        public = [each._replace(url=without_credentials(each.url)) for each in submodules]
        yield Target(self.top / path, entry, choice.commit, without_credentials(choice.url), choice.branch, public)
        with ThreadPoolExecutor(4) as pool:
            for targets in pool.map(fetch_submodule, submodules):
                yield from targets


def _request(url: str, ref: str) -> dict[str, str]:
    return {"url": without_credentials(url), "ref": ref}
