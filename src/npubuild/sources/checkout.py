"""Brings a work tree to a commit from the cache, keeping a person's edits, and safely against a kill."""

import os
from contextlib import suppress
from pathlib import Path

from npubuild.errors import Problem
from npubuild.files import empty_folder, remove
from npubuild.sources.repository import PIN, Repository
from npubuild.sources.tree import set_aside

# Set while a switch is under way: files that differ between it and PIN are then not a person's edits.
_NEXT = "refs/npubuild/next"


def pinned_commit(folder: Path) -> str:
    """What npubuild checked out here, or nothing if the folder is not a whole checkout of its own."""
    if not (folder / ".git").is_dir() or len(os.listdir(folder)) == 1:
        return ""
    return Repository(folder).commit(PIN)


def check_out(folder: Path, entry: Path, commit: str, url: str, state: Path) -> Path | None:
    """Returns where the folder's old content went, if it was no usable checkout."""
    repository = Repository(folder)
    if not pinned_commit(folder):
        return _create(folder, entry, commit, url, state)
    if (folder / ".git" / "npubuild-busy").exists():
        for stale in [*(folder / ".git").glob("*.lock"), *(folder / ".git").glob("refs/**/*.lock")]:
            stale.unlink()
    (folder / ".git" / "npubuild-busy").touch()
    try:
        if unfinished := repository.commit(_NEXT):
            _switch(repository, unfinished)
        if repository.commit(PIN) != commit:
            _import(repository, entry, commit)
            _require_no_clash(repository, commit)
            repository.git("update-ref", _NEXT, commit)
            _switch(repository, commit)
            repository.git("config", "remote.origin.url", url)
    finally:
        (folder / ".git" / "npubuild-busy").unlink()
    return None


def _import(repository: Repository, entry: Path, commit: str) -> None:
    options = ("--quiet", "--no-tags", "--no-recurse-submodules", "--update-shallow", "--keep")
    repository.git("-c", "protocol.file.allow=always", "fetch", *options, entry, commit)


def _create(folder: Path, entry: Path, commit: str, url: str, state: Path) -> Path | None:
    draft = Repository(empty_folder(folder.with_name(f".{folder.name}.draft")))
    draft.git("init", "--quiet", "--template=")
    _import(draft, entry, commit)
    draft.git("-c", "core.symlinks=true", "checkout", "--quiet", "--detach", commit)
    draft.git("config", "remote.origin.url", url)
    draft.git("update-ref", PIN, commit)
    shelf = set_aside(state, folder.parent, [folder.name]) if folder.exists() and os.listdir(folder) else None
    remove(folder)
    draft.folder.rename(folder)
    return shelf


def _differing(repository: Repository, commit: str, *options: str) -> list[str]:
    return repository.names("diff", "--name-only", "--no-renames", "--ignore-submodules=all", *options, PIN, commit)


def _require_no_clash(repository: Repository, commit: str) -> None:
    if repository.commit("HEAD") not in (repository.commit(PIN), commit):
        fix = f"Build it with source={repository.folder}, or keep the commits on a branch and `git checkout {PIN}`."
        raise Problem("the checkout has commits of your own", where=repository.folder, fix=fix)
    if clashes := sorted(set().union(*repository.changes()) & set(_differing(repository, commit))):
        raise Problem(
            f"the new commit changes files that you have edited: {', '.join(clashes[:5])}",
            where=repository.folder,
            fix="Keep your edits with `npubuild save_patch NAME` or `git stash`, undo them, and run again.",
        )


def _switch(repository: Repository, commit: str) -> None:
    """Can be repeated from any point."""
    for name in _differing(repository, commit, "--diff-filter=D"):
        with suppress(OSError):
            os.unlink(repository.folder / name)
            os.removedirs((repository.folder / name).parent)
    repository.git("update-ref", "--no-deref", "HEAD", commit)
    repository.git("read-tree", "--reset", commit)
    wanted = _differing(repository, commit, "--diff-filter=d")
    for start in range(0, len(wanted), 500):
        repository.git("checkout-index", "--force", "--", *wanted[start : start + 500])
    repository.git("update-ref", PIN, commit)
    repository.git("update-ref", "-d", _NEXT)
