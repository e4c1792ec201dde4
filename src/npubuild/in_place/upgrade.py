"""Takes out of a checkout what the first release put there: its patches, and all that its builds wrote.

Each part can be repeated, and the old notes go last, so a run that is killed here is finished by the next.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from npubuild import store
from npubuild.errors import some_of
from npubuild.files import remove, sha256_of
from npubuild.in_place.builds import FirstReleaseNotes
from npubuild.in_place.patches import PatchedFolder, replace_file
from npubuild.sources.contents import remove_empty_parents, walk
from npubuild.sources.notes import notes_on
from npubuild.sources.repository import Repository
from npubuild.sources.shelf import set_aside


def upgrade_checkout(root: Path, state: Path, is_build_folder: Callable[[Path], bool]) -> Iterator[str]:
    """Yields what it has done, in words."""
    notes = notes_on(root, state)
    if Repository(root).is_checked_out():
        if not os.access(root, os.W_OK):
            yield f"{root} is read-only, so what an earlier npubuild wrote there stays, and counts as your edits"
            return
        repositories = dict(Repository(root).with_nested())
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
            yield f"your edit at {folder.root / name}:{overlap} touches a patch, so those lines stay as your edit"
        else:
            cleaned.append(name)
    if cleaned:
        yield f"took the patches out of {folder.root}, and kept your edits: {some_of(cleaned)}"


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
            yield f"deleted the build folder {root / name}"
        else:
            output.append(name)
    damaged = _damaged_sources(root, old)
    output += _bytecode_in(root)
    output = [name for name in output if name not in tracked]
    shelf = set_aside(state.parent, root, output + damaged)
    for name in output:
        remove_empty_parents(root, name)
    for name in damaged:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(notes / "backup" / name, root / name, follow_symlinks=False)
    if output or damaged:
        yield f"moved {len(output + damaged)} generated files and folders out of {root}, to {shelf}"


def _tracked_files(repositories: dict[str, Repository]) -> set[str]:
    return {prefix + name for prefix, each in repositories.items() for name in each.names("ls-files")}


def _untracked_folders(root: Path, names: Iterable[str], tracked: set[str]) -> Iterator[str]:
    for name in names:
        if (root / name).is_dir() and not any(f"{each}/".startswith(f"{name}/") for each in tracked):
            yield name


def _damaged_sources(root: Path, old: FirstReleaseNotes) -> list[str]:
    """What the last build had changed, if it was killed before it could put that back."""
    if not old["building"]:
        return []
    return [name for name in old["restorable"] if not _has_digest(root / name, old["built"][name])]


def _bytecode_in(root: Path) -> list[str]:
    return [name for name in walk(root) if name.endswith(".pyc") and "__pycache__/" in name]


def _has_digest(path: Path, digest: str) -> bool:
    if path.is_symlink():
        return digest == f"-> {os.readlink(path)}"
    return path.is_file() and sha256_of(path).startswith(digest)
