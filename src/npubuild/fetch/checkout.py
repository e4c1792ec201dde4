"""Makes an ordinary git checkout from the cache, and moves it to another commit without losing anything."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from npubuild import step
from npubuild.core import Problem, msg, some_of
from npubuild.core.contents import SUBMODULE, ContentIds, Listing, differing, remove_empty_parents, walk
from npubuild.core.files import empty_folder, remove, write_atomically
from npubuild.fetch import lfs
from npubuild.trees.ownership import set_aside
from npubuild.trees.repository import PIN, Repository, Submodule, links_in, trusting

# Every commit that npubuild has checked out, and every branch that it has made.
PINS, BRANCHES = "refs/npubuild/pins", "refs/npubuild/branches"
# The URL that npubuild gave to origin. The person may have changed origin since.
ORIGIN_SETTING = "npubuild.origin"
EXCLUDED = "/compile_commands.json\n"
# Set while a move is under way.
_NEXT = "refs/npubuild/next"


class Target(NamedTuple):
    """Describes the wanted state of one repository of a checkout."""

    folder: Path
    cache_entry: Path
    commit: str
    url: str
    # Empty for a commit that is not the head of a branch.
    branch: str
    submodules: list[Submodule]


def is_whole(folder: Path) -> bool:
    return Repository(folder).is_checked_out() and len(os.listdir(folder)) > 1


def is_own_checkout(folder: Path) -> bool:
    return is_whole(folder) and bool(Repository(folder).commit(PIN))


def check_out(targets: list[Target], work: Path) -> None:
    """Move the repositories, parents before submodules. If one of them cannot move, none does."""
    # A submodule may have come from the person's own `git submodule update`.
    existing = [target for target in targets if is_whole(target.folder)] if is_own_checkout(targets[0].folder) else []
    for target in existing:
        _finish_move(Repository(target.folder), work)
    moving = [target for target in existing if _must_move(target, is_top=target is targets[0])]
    for target in targets:
        repository = Repository(target.folder)
        if target not in existing:
            if _is_wanted(target, targets):
                _create(target, work)
            continue
        if target in moving:
            with _busy(repository):
                _import(repository, target)
            repository.git("update-ref", _NEXT, target.commit)
            _finish_move(repository, work)
        _connect(repository, target)
        lfs.fill_in(repository, target.cache_entry)


def _is_wanted(target: Target, targets: list[Target]) -> bool:
    """Tell whether a submodule is needed. It is not if the person's own commit lacks it."""
    parents = [other.folder for other in targets if other.folder in target.folder.parents]
    if not parents:
        return True
    parent = Repository(parents[-1])
    return parent.is_checked_out() and str(target.folder.relative_to(parent.folder)) in parent.links("HEAD")


def _import(repository: Repository, target: Target) -> None:
    if not repository.commit(target.commit):
        options = ["--quiet", "--no-tags", "--no-recurse-submodules", "--update-shallow", "--keep"]
        options += trusting(target.cache_entry)
        repository.git("-c", "protocol.file.allow=always", "fetch", *options, target.cache_entry, target.commit)
    repository.git("update-ref", f"{PINS}/{target.commit}", target.commit)


def _create(target: Target, work: Path) -> None:
    folder = target.folder
    draft = Repository.create(empty_folder(folder.with_name(f".{folder.name}.draft")))
    _import(draft, target)
    draft.git("-c", "core.symlinks=true", "-c", "core.autocrlf=false", "checkout", "--quiet", "--detach", target.commit)
    draft.git("update-ref", PIN, target.commit)
    _connect(draft, target)
    lfs.fill_in(draft, target.cache_entry)
    if os.path.lexists(folder) and (not folder.is_dir() or os.listdir(folder)):
        moved_to = set_aside(work, folder.parent, [folder.name])
        step.warn(msg("{0} was not a whole checkout; what it held is in {1}", folder.name, moved_to))
    remove(folder)
    draft.folder.rename(folder)


def _connect(repository: Repository, target: Target) -> None:
    """Set up the remote as a clone would, so that fetch, pull and push work. Write only what differs."""
    settings = repository.settings()
    is_new_request = settings.get("npubuild.checkedout") != f"{target.commit} {target.branch}"
    wanted = {f"submodule.{each.name}.url": each.url for each in target.submodules}
    wanted["remote.origin.fetch"] = "+refs/heads/*:refs/remotes/origin/*"
    wanted = {key: value for key, value in wanted.items() if key not in settings}
    if settings.get(ORIGIN_SETTING) != target.url:
        wanted |= {f"submodule.{each.name}.url": each.url for each in target.submodules}
        wanted |= {"remote.origin.url": target.url, ORIGIN_SETTING: target.url}
    if not wanted and not is_new_request:
        return
    with _busy(repository):
        for key, value in wanted.items():
            repository.git("config", key, value)
        exclude = repository.git_path("info/exclude")
        if not exclude.exists():
            write_atomically(exclude, EXCLUDED)
        if target.branch and repository.commit("HEAD") == target.commit:
            _attach(repository, target)
        repository.git("config", "npubuild.checkedout", f"{target.commit} {target.branch}")


def _attach(repository: Repository, target: Target) -> None:
    """Put HEAD on a local branch that follows origin's. A branch of the person's own is left as it is."""
    name, local = target.branch, f"refs/heads/{target.branch}"
    current = repository.branch()
    if current and not repository.commit(current.replace("refs/heads", BRANCHES, 1)):
        return
    if repository.commit(local) and own_commits(repository, local):
        step.warn(msg("your branch {0} has commits of your own, so HEAD is detached at {1}", name, target.commit[:12]))
        return
    repository.git("update-ref", f"{BRANCHES}/{name}", target.commit, check=False)
    repository.git("update-ref", local, target.commit, check=False)
    if repository.commit(local) != target.commit:  # git refuses a branch `a` beside a branch `a/b`
        return
    if not repository.commit(f"refs/remotes/origin/{name}") or not _is_upstream(repository, target.commit):
        repository.git("update-ref", f"refs/remotes/origin/{name}", target.commit, check=False)
    repository.git("config", f"branch.{name}.remote", "origin")
    repository.git("config", f"branch.{name}.merge", local)
    repository.git("symbolic-ref", "HEAD", local)


def _is_upstream(repository: Repository, commit: str) -> bool:
    return not repository.git("rev-list", "--max-count=1", commit, "--not", "--remotes=origin")


def own_commits(repository: Repository, *revisions: str) -> list[str]:
    """List the commits among these that came neither from npubuild nor from origin."""
    shallow = repository.git_path("shallow")
    fetched = shallow.read_text().split() if shallow.exists() else []
    elsewhere = ["--remotes=origin", "--glob=refs/npubuild/*", *fetched]
    return repository.git("rev-list", "--ignore-missing", *revisions, "--not", *elsewhere).split()


def _must_move(target: Target, is_top: bool) -> bool:
    """Tell whether a repository must move. Refuse a move that would lose something."""
    repository = Repository(target.folder)
    if repository.commit(PIN) == target.commit:
        return False
    if own := own_commits(repository, "HEAD", f"^{target.commit}"):
        # A submodule's work follows that project's own branch, on which the pin need not lie.
        is_rebased_elsewhere = repository.commit(f"{own[-1]}^") != repository.commit(PIN)
        if repository.is_on_top_of(target.commit) or (not is_top and (repository.branch() or is_rebased_elsewhere)):
            _stay(repository, target)
            return False
        fix = msg(
            "To take them along, rebase them there with `git pull --rebase`, and run `update`.\n"
            "To leave them behind, keep them on a branch, and run `git checkout {0}` and then the same command.",
            PIN,
        )
        raise Problem(msg("the checkout has commits of your own"), where=target.folder, fix=fix)
    # The new commit is not imported yet: it comes without its history, which would make `git pull` fail.
    old, new = repository.listing("HEAD"), Repository(target.cache_entry).listing(target.commit)
    staged = repository.names("diff-index", "--cached", "--name-only", "--ignore-submodules", "HEAD")
    clashes = {*_files_a_move_would_destroy(repository, old, new), *set(staged).intersection(differing(old, new))}
    if clashes:
        what = msg("the new commit changes files that you have edited: {0}", some_of(sorted(clashes)))
        fix = msg("Nothing was changed. Move them away or run `git stash --all`, then run the same command.")
        raise Problem(what, where=target.folder, fix=fix)
    return True


def _stay(repository: Repository, target: Target) -> None:
    step.note(msg("{0} stays on your own commits", target.folder.name))
    if repository.commit(target.commit):  # a shallow fetch would cut the person's history
        _import(repository, target)
        repository.git("update-ref", PIN, target.commit)


def _files_a_move_would_destroy(repository: Repository, old: Listing, new: Listing) -> list[str]:
    """List the person's files that a move from `old` to `new` would destroy, even those that git ignores."""
    root, names = repository.folder, differing(old, new)
    submodules = tuple(f"{path}/" for path in links_in(old))
    touched = set(names)
    for name in (name for name in names if name in new):
        touched.update(str(parent) for parent in Path(name).parents if parent.name)
        if not new[name].startswith(SUBMODULE) and (root / name).is_dir() and not (root / name).is_symlink():
            touched.update(walk(root, prefix=f"{name}/"))
    on_disk = ContentIds(root).listing(name for name in touched if not name.startswith(submodules))
    not_old = repository.changed_on_disk({name: old[name] for name in on_disk if name in old}, on_disk)
    not_new = repository.changed_on_disk({name: new[name] for name in on_disk if name in new}, on_disk)
    return sorted(set(not_old) & set(not_new))


def _finish_move(repository: Repository, work: Path) -> None:
    """Finish a move. This can be repeated from any point, since HEAD moves last."""
    commit = repository.commit(_NEXT)
    if not commit:
        return
    root, old, new = repository.folder, repository.listing("HEAD"), repository.listing(commit)
    names = differing(old, new)
    dropped = [path for path in links_in(old) if path not in links_in(new) and is_whole(root / path)]
    with _busy(repository):
        # After a kill, these are half written or have been edited since.
        if aside := dropped + _files_a_move_would_destroy(repository, old, new):
            step.warn(msg("{0} had to make room, and went to {1}", some_of(aside), set_aside(work, root, aside)))
        for name in (name for name in names if name not in new and not (root / name).is_dir()):
            (root / name).unlink(missing_ok=True)
            remove_empty_parents(root, name)
        rows = [f"0 {old[name].split()[1]}\t{name}\0" for name in names if name not in new]
        rows += [f"{new[name]}\t{name}\0" for name in names if name in new]
        repository.git("update-index", "-z", "--index-info", stdin="".join(rows))
        wanted = "".join(f"{name}\0" for name in names if name in new)
        repository.git("-c", "core.autocrlf=false", "checkout-index", "--force", "-u", "-z", "--stdin", stdin=wanted)
        repository.git("update-ref", "--no-deref", "HEAD", commit)
        repository.git("update-ref", PIN, commit)
        repository.git("update-ref", "-d", _NEXT)


@contextmanager
def _busy(repository: Repository) -> Iterator[None]:
    """Mark a repository as busy. After a kill, the next run then knows that git's lock files are npubuild's."""
    mark = repository.git_path("npubuild-busy")
    if mark.exists():
        for stale in [*mark.parent.glob("*.lock"), *mark.parent.glob("refs/**/*.lock")]:
            stale.unlink()
    mark.touch()
    try:
        yield
    finally:
        mark.unlink()
