"""Takes out of a checkout what the first release put there: its patches, and all that its builds wrote.

Each part can be repeated, and the old notes go last, so a run that is killed here is finished by the next.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypedDict

from npubuild.core import msg, some_of, store
from npubuild.core.contents import remove_empty_parents, walk
from npubuild.core.files import remove, sha256_of
from npubuild.recipe.model import TreeRules
from npubuild.trees.in_place import PatchedFolder, replace_file
from npubuild.trees.ownership import notes_on, set_aside
from npubuild.trees.repository import Repository


class FirstReleaseNotes(TypedDict):
    """Holds the first release's notes on a checkout. Its hashes are the start of a sha256."""

    rules: TreeRules
    building: bool
    restorable: list[str]
    built: dict[str, str]
    generated: dict[str, str]


def upgrade_checkout(root: Path, state: Path, is_build_folder: Callable[[Path], bool]) -> Iterator[str]:
    """Undo what the first release has done in a checkout, and yield messages about that."""
    notes = notes_on(root, state)
    if Repository(root).is_checked_out():
        if not os.access(root, os.W_OK):
            yield msg("{0} is read-only, so what an earlier npubuild wrote there stays, and counts as your edits", root)
            return
        repositories = dict(Repository(root).with_nested())
        if patched := store.load(notes / "patches.json"):
            store.save(notes / "patched.json", patched)
        yield from _take_patches_off(PatchedFolder(root, state), repositories)
        (notes / "patches.json").unlink(missing_ok=True)
        yield from _take_output_out(root, state, repositories, is_build_folder)
    remove(notes)


def _take_patches_off(folder: PatchedFolder, repositories: dict[str, Repository]) -> Iterator[str]:
    cleaned = []
    for name in folder.after:
        prefix = max((prefix for prefix in repositories if name.startswith(prefix)), key=len)
        if not repositories[prefix].has_changed(name.removeprefix(prefix)):
            continue  # the patch is off already, or the person has committed it
        unpatched, overlap = folder.without_patches(name)
        replace_file(folder.root / name, unpatched)
        if overlap:
            yield msg(
                "your edit at {0}:{1} touches a patch, so those lines stay as your edit", folder.root / name, overlap
            )
        else:
            cleaned.append(name)
    if cleaned:
        yield msg("took the patches out of {0}, and kept your edits: {1}", folder.root, some_of(cleaned))


def _take_output_out(
    root: Path, state: Path, repositories: dict[str, Repository], is_build_folder: Callable[[Path], bool]
) -> Iterator[str]:
    notes = notes_on(root, state)
    old = store.load_as(notes / "tree.json", FirstReleaseNotes)
    if old is None:
        return
    tracked = _tracked_files(repositories)
    output = [name for name, digest in old["generated"].items() if _has_digest(root / name, digest)]
    for name in _untracked_folders(root, old["rules"].get("ignore", ()), tracked):
        if is_build_folder(root / name):
            remove(root / name)
            yield msg("deleted the build folder {0}", root / name)
        else:
            output.append(name)
    damaged = _damaged_sources(root, old)
    output += _bytecode_in(root)
    output = [name for name in output if name not in tracked]
    moved_to = set_aside(state.parent, root, output + damaged)
    for name in output:
        remove_empty_parents(root, name)
    for name in damaged:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(notes / "backup" / name, root / name, follow_symlinks=False)
    if output or damaged:
        yield msg("moved {0} generated files and folders out of {1}, to {2}", len(output + damaged), root, moved_to)


def _tracked_files(repositories: dict[str, Repository]) -> set[str]:
    return {prefix + name for prefix, each in repositories.items() for name in each.names("ls-files")}


def _untracked_folders(root: Path, names: Iterable[str], tracked: set[str]) -> Iterator[str]:
    for name in names:
        if (root / name).is_dir() and not any(f"{each}/".startswith(f"{name}/") for each in tracked):
            yield name


def _damaged_sources(root: Path, old: FirstReleaseNotes) -> list[str]:
    """List the files that the last build had changed, if it was killed before it could restore them."""
    if not old["building"]:
        return []
    return [name for name in old["restorable"] if not _has_digest(root / name, old["built"][name])]


def _bytecode_in(root: Path) -> list[str]:
    return [name for name in walk(root) if name.endswith(".pyc") and "__pycache__/" in name]


def _has_digest(path: Path, digest: str) -> bool:
    if path.is_symlink():
        return digest == f"-> {os.readlink(path)}"
    return path.is_file() and sha256_of(path).startswith(digest)
