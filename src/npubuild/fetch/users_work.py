"""Finds a person's work in a checkout that npubuild made. Only a checkout without any can be made again."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from npubuild.core import msg
from npubuild.core.contents import ContentIds, walk
from npubuild.fetch.checkout import BRANCHES, EXCLUDED, ORIGIN_SETTING, own_commits
from npubuild.trees.repository import PIN, Repository

_OWN_SETTING = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|symlinks|ignorecase|precomposeunicode)"
    r"|remote\.origin\.(url|fetch)|branch\..+\.(remote|merge)|submodule\..+\.(url|active)|npubuild\..+"
    r"|filter\.lfs\..+|lfs\.repositoryformatversion"
)
_OWN_GIT_FILE = re.compile(
    r"(objects|refs|logs|lfs)/.+|HEAD|FETCH_HEAD|ORIG_HEAD|COMMIT_EDITMSG|config|index|shallow|packed-refs|info/refs"
)
# git-lfs writes these whenever it runs.
_HOOK_OF_LFS = re.compile(rb'#!/bin/sh\ncommand -v git-lfs .*\ngit lfs [\w-]+ "\$@"\n')


def users_work_in(root: Path, is_made: Callable[[str], bool]) -> list[str]:
    """Describe a person's work in a checkout. `is_made` recognises the files that npubuild's steps wrote there."""
    if not Repository(root).is_checked_out() or not Repository(root).commit(PIN):
        return sorted(os.listdir(root))
    repositories = dict(Repository(root).with_nested())
    found = []
    for prefix, repository in repositories.items():
        nested = [other.removeprefix(prefix).rstrip("/") for other in repositories if other.startswith(prefix)]
        skip = re.compile("|".join(rf"{re.escape(name)}\Z" for name in (".git", *nested)))
        on_disk = ContentIds(repository.folder).listing(walk(repository.folder, skip))
        changed = [prefix + name for name in repository.changed_on_disk(repository.listing("HEAD"), on_disk)]
        found += [name for name in changed if not is_made(name) and not _is_editors_link(root, name)]
        found += [msg("{0} in {1}", what, prefix or ".") for what in _kept_in_git(repository)]
    return found


def _is_editors_link(root: Path, name: str) -> bool:
    return name == "compile_commands.json" and (root / name).is_symlink()


def _kept_in_git(repository: Repository) -> Iterator[str]:
    import git  # it is slow to load, and only `clean` gets here

    if own_commits(repository, "--all", "--reflog"):
        yield msg("commits")
    with git.Repo(repository.folder) as repo:
        repo.git.update_environment(**repository.environment())
        if repo.is_dirty(index=True, working_tree=False):
            yield msg("staged changes")
        refs = {str(ref.path) for ref in git.Reference.iter_items(repo)}
    for ref in sorted(refs):
        is_ours = ref.startswith(("refs/npubuild/", "refs/remotes/origin/"))
        if not is_ours and ref.replace("refs/heads", BRANCHES, 1) not in refs - {ref}:
            yield ref
    settings = repository.settings()
    yield from (msg("the git setting {0}", key) for key in settings if not _OWN_SETTING.fullmatch(key))
    if settings.get(ORIGIN_SETTING) not in (None, settings.get("remote.origin.url")):
        yield msg("the git setting remote.origin.url")
    if (repository.folder / ".git").is_dir():
        yield from _foreign_files(repository.folder / ".git")


def _foreign_files(git: Path) -> Iterator[str]:
    for name in walk(git):
        is_our_exclude = name == "info/exclude" and (git / name).read_bytes() == EXCLUDED.encode()
        is_hook_of_lfs = name.startswith("hooks/") and _HOOK_OF_LFS.fullmatch((git / name).read_bytes())
        if not _OWN_GIT_FILE.fullmatch(name) and not is_our_exclude and not is_hook_of_lfs:
            yield f".git/{name}"
