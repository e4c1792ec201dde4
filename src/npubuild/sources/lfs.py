"""The files that a repository keeps in Git LFS. A cache entry has them under lfs/objects, as a clone would."""

import re
import shutil
from pathlib import Path

from npubuild.files import replacing, sha256_of
from npubuild.sources.repository import Repository

_POINTER = re.compile(r"^oid sha256:([0-9a-f]{64})$", re.MULTILINE)
_OBJECTS = "lfs/objects"


def missing_from(entry: Repository, commit: str) -> list[str]:
    """The hash of each file that the commit points to, and that the entry lacks or has in a damaged state."""
    paths = {oid: entry.folder / _OBJECTS / oid[:2] / oid[2:4] / oid for oid in _pointers(entry, commit)}
    return [oid for oid, path in paths.items() if not path.is_file() or sha256_of(path) != oid]


def _pointers(repository: Repository, commit: str) -> list[str]:
    search = ("--no-literal-pathspecs", "grep", "--no-color", "-I", "-h")
    if not repository.git(*search, "-e", "filter=lfs", commit, "--", "*.gitattributes", check=False):
        return []
    return _POINTER.findall(repository.git(*search, "--no-line-number", "-e", "^oid sha256:", commit, check=False))


def copy_objects(git_folder: Path, other: Path) -> int:
    """Returns their number."""
    objects = list(filter(Path.is_file, (git_folder / _OBJECTS).glob("*/*/*")))
    for path in objects:
        with replacing(other / path.relative_to(git_folder)) as draft:
            shutil.copyfile(path, draft)
    return len(objects)


def fill_in(checkout: Repository, entry: Path) -> None:
    """Replaces the pointers in a checkout with the files that the cache has."""
    if (entry / _OBJECTS).is_dir() and shutil.which("git-lfs") and copy_objects(entry, checkout.git_path(".")):
        checkout.git("lfs", "install", "--local", "--skip-repo")
        checkout.git("lfs", "checkout")
