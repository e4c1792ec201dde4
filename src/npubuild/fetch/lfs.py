"""Handles the files that a repository keeps in Git LFS. A cache entry has them under lfs/objects, as a clone would."""

import os
import re
import shutil
from pathlib import Path

from npubuild.core import msg
from npubuild.core.environment import users_environment
from npubuild.core.files import replacing, sha256_of
from npubuild.trees.repository import Repository

_POINTER = re.compile(r"^[0-9a-f]{40}:([^\0]+)\0oid sha256:([0-9a-f]{64})$", re.MULTILINE)
_OBJECTS = "lfs/objects"
_MAX_POINTER_BYTES = 1024
HOW_TO_GET_IT = msg(
    "Install git-lfs, and run the same command again. openEuler has the package from 22.03-SP4 and "
    "24.03-SP1 on.\n"
    "Elsewhere, put the program on PATH: conda-forge has git-lfs, and so has "
    "https://github.com/git-lfs/git-lfs/releases"
)


def missing_from(entry: Repository, commit: str) -> list[str]:
    """List the hashes of a commit's LFS files that are missing or damaged in a cache entry."""
    paths = {oid: entry.folder / _OBJECTS / oid[:2] / oid[2:4] / oid for oid in _pointers(entry, commit).values()}
    return [oid for oid, path in paths.items() if not path.is_file() or sha256_of(path) != oid]


def still_pointers(checkout: Path, entry: Repository, commit: str) -> list[Path]:
    """List the files of a checkout that are still LFS pointers."""
    paths = (checkout / name for name in _pointers(entry, commit))
    small = [path for path in paths if path.is_file() and path.stat().st_size < _MAX_POINTER_BYTES]
    return [path for path in small if path.read_bytes().startswith(b"version https://git-lfs")]


def _pointers(repository: Repository, commit: str) -> dict[str, str]:
    """Map the path of each LFS pointer to the hash that it names."""
    search = ("--no-literal-pathspecs", "grep", "--no-color", "-I", "-z", "--no-line-number")
    if not repository.git(*search, "-e", "filter=lfs", commit, "--", "*.gitattributes", check=False):
        return {}
    return dict(_POINTER.findall(repository.git(*search, "-e", "^oid sha256:", commit, check=False)))


def copy_objects(git_folder: Path, other: Path) -> int:
    """Copy the LFS objects of one git folder to another, and return their number."""
    objects = list(filter(Path.is_file, (git_folder / _OBJECTS).glob("*/*/*")))
    for path in objects:
        with replacing(other / path.relative_to(git_folder)) as draft:
            shutil.copyfile(path, draft)
    return len(objects)


def fill_in(checkout: Repository, entry: Path) -> None:
    """Replace the pointers in a checkout with the files that the cache has."""
    if (entry / _OBJECTS).is_dir() and is_installed() and copy_objects(entry, checkout.git_path(".")):
        checkout.git("lfs", "install", "--local", "--skip-repo")
        checkout.git("lfs", "checkout")


def is_installed() -> bool:
    return bool(shutil.which("git-lfs"))


def put_on_path() -> None:
    """Put the user's own git-lfs on PATH, for a system that has no package of it."""
    with users_environment():
        program = shutil.which("git-lfs")
    if program and not is_installed():
        os.environ["PATH"] += os.pathsep + os.path.dirname(os.path.abspath(program))
