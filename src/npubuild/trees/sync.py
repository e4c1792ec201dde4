"""Syncs a build tree with a checkout: the snapshot, the patches, and as much of git as a build asks for."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from npubuild.core import Problem, msg
from npubuild.core.contents import SUBMODULE, differing
from npubuild.core.files import remove, write_atomically
from npubuild.trees.build_tree import BuildTree, Origin, SnapshotOutdated
from npubuild.trees.history import History
from npubuild.trees.patching import PatchedFiles, line_origins
from npubuild.trees.repository import Repository
from npubuild.trees.snapshot import Leftovers, Snapshot

MAX_ATTEMPTS = 5


def sync(
    checkout: Path, patches: Sequence[Path], leftovers: Leftovers, tree: BuildTree, elsewhere: Mapping[str, Path] = {}
) -> History:
    for _ in range(MAX_ATTEMPTS):
        history = History(Snapshot(checkout, leftovers, BuildTree.checkout_hash_cache(tree.root), elsewhere))
        try:
            _sync_once(history, patches, tree)
        except SnapshotOutdated as outdated:
            restless = history.snapshot.path_of(str(outdated))
        else:
            return history
    fix = msg("Stop what writes to it, or have git ignore it.")
    raise Problem(msg("this file keeps changing"), where=restless, fix=fix)


def build_tree_for(sources: Path, spare: Path) -> BuildTree:
    """Return the sources if they are a build tree, or else a copy of them in npubuild's own folder `spare`."""
    if BuildTree.is_at(sources):
        return BuildTree(sources)
    tree = BuildTree(spare)
    if not tree.files:
        tree.start_empty()
    sync(sources, [], Leftovers(["build", "build_out", "dist", "*.egg-info"]), tree)
    return tree


def _sync_once(history: History, patches: Sequence[Path], tree: BuildTree) -> None:
    snapshot = history.snapshot
    patcher = PatchedFiles(snapshot.root, snapshot.read, history.earlier_versions)
    patched = patcher.apply(patches)
    lines = {}
    for name, before in patcher.before.items():
        if (before.content_id if before else None) != snapshot.files.get(name):
            raise SnapshotOutdated(name)
        if before and (after := patched[name]):
            lines[name] = line_origins(before.data, after.data)
    origin = Origin(
        checkout=str(snapshot.root),
        elsewhere=snapshot.elsewhere,
        commits=snapshot.commits,
        edits=describe_edits(history),
        unpatched={name: snapshot.files.get(name, "") for name in patched},
        line_origins=lines,
    )
    gone = [path for path in differing(tree.origin["commits"], snapshot.commits) if path not in snapshot.commits]
    for path in gone:
        remove(tree.root / path / ".git")
    for name in tree.sync(snapshot, patched, origin)[:20]:
        print(f"updated {name}")
    for path in snapshot.commits:
        _imitate_repository(snapshot, path, tree.root / path)


def describe_edits(history: History) -> dict[str, str]:
    """Map each uncommitted change to the file's sha256, or to "deleted"."""
    edits = {}
    for name in history.uncommitted():
        file = history.snapshot.read(name)
        edits[name] = hashlib.sha256(file.data).hexdigest() if file else "deleted"
    return edits


def _imitate_repository(snapshot: Snapshot, path: str, folder: Path) -> None:
    """Create a .git at the same commit, which borrows the checkout's objects. Its submodules need no update."""
    theirs, git = Repository(snapshot.path_of(path)), folder / ".git"
    nested = _repositories_in(snapshot, path)
    made_for = os.fsencode(f"{theirs.folder} {snapshot.commits[path]} {nested}")
    note = git / "made-for"
    if note.is_file() and note.read_bytes() == made_for:
        return
    remove(git)
    ours = Repository.create(folder)
    write_atomically(git / "objects/info/alternates", f"{theirs.git_path('objects')}\n")
    if (shallow := theirs.git_path("shallow")).exists():
        write_atomically(git / "shallow", shallow.read_bytes())
    write_atomically(git / "HEAD", f"{snapshot.commits[path]}\n")
    ours.git("read-tree", "HEAD")
    rows = []
    for name, pinned in ours.links("HEAD").items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        # Mode 0 takes an empty submodule out of the index, or git would fetch it.
        rows.append(f"{SUBMODULE} {nested[name]}\t{name}\0" if name in nested else f"0 {pinned}\t{name}\0")
    ours.git("update-index", "-z", "--index-info", stdin="".join(rows))
    write_atomically(note, made_for)


def _repositories_in(snapshot: Snapshot, parent: str) -> Mapping[str, str]:
    """Map the path of each repository directly inside this one to its commit."""
    return {
        os.path.relpath(path, parent): commit
        for path, commit in snapshot.commits.items()
        if path != parent and snapshot.repository_of(path) == parent
    }
