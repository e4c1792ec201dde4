"""What a person has changed in a tree: neither npubuild's patches nor what a build generated."""

import os
import tempfile
from pathlib import Path

from npubuild import store
from npubuild.sources.patching import File, PatchedTree, git_outside_a_repository, read_file, write_file
from npubuild.sources.repository import PIN, Repository
from npubuild.sources.state import state_folder
from npubuild.sources.tree import SourceTree


def in_checkout(root: Path, state: Path, ignored_too: bool = False) -> list[str]:
    """Each repository is asked by itself, since `ignore = dirty` hides a submodule's edits from the top."""
    tree, patched = SourceTree(root, state), PatchedTree(root, state)
    tree.end_build()
    sources = tree.sources()
    own, untracked = set[str](), set(sources if ignored_too else ())
    for prefix, each in Repository(root).with_nested():
        changed, added = ([prefix + name for name in names] for names in each.changes())
        own.update(changed, (name for name in added if name in sources or tree.is_unused(name)))
        if ignored_too:
            untracked -= {prefix + name for name in each.committed_files()}
    own |= untracked
    return sorted(name for name in own if name not in patched.after or read_file(root / name) != patched.after[name])


def own_commits(root: Path) -> list[str]:
    """The repositories in a clone that hold commits, branches or stashes of a person's."""
    return [
        prefix or "."
        for prefix, each in Repository(root).with_nested()
        if each.commit("HEAD") != each.commit(PIN) or each.git("for-each-ref", "refs/heads", "refs/stash")
    ]


def as_diff(root: Path, state: Path, names: list[str]) -> bytes:
    """One diff for the whole tree, to be applied on top of the current patches."""
    patched, repositories = PatchedTree(root, state), dict(Repository(root).with_nested())
    with tempfile.TemporaryDirectory() as folder:
        for side in "ab":
            Path(folder, side).mkdir()
        for name in names:
            prefix = max((prefix for prefix in repositories if name.startswith(prefix)), key=len)
            if name in patched.after:
                write_file(Path(folder, "a", name), patched.after[name])
            else:
                write_file(Path(folder, "a", name), _committed(repositories[prefix], name.removeprefix(prefix)))
            write_file(Path(folder, "b", name), read_file(root / name))
        options = ("--no-index", "--no-prefix", "--no-renames", "--binary")
        return git_outside_a_repository(folder, "-c", "core.quotepath=false", "diff", *options, "a", "b").stdout


def _committed(repository: Repository, name: str) -> File | None:
    about = repository.git("ls-tree", "HEAD", "--", name).split()
    if not about:
        return None
    unpacked = repository.folder / repository.git("unpack-file", about[2])
    try:
        return File(unpacked.read_bytes(), about[0] == "100755")
    finally:
        unpacked.unlink()


def _listing(folder: Path, state: Path) -> Path:
    return state_folder(state, folder) / "unpacked.json"


def note_unpacked(folder: Path, state: Path, content: Path) -> None:
    paths = (os.path.join(parent, name) for parent, _, names in os.walk(content) for name in names)
    times = {path[len(str(content)) + 1 :]: int(os.lstat(path).st_mtime) for path in paths if not os.path.islink(path)}
    store.save(_listing(folder, state), {"times": times}, indent=None)


def was_unpacked(folder: Path, state: Path) -> bool:
    return _listing(folder, state).exists()


def in_unpacked(folder: Path, state: Path) -> list[str]:
    """Files from the archive that have been changed since."""
    times, patched = store.load(_listing(folder, state)).get("times", {}), PatchedTree(folder, state).after
    touched = (
        name for name, was in times.items() if (folder / name).exists() and int((folder / name).stat().st_mtime) != was
    )
    return [name for name in touched if name not in patched or read_file(folder / name) != patched[name]]
