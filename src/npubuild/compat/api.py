"""Classes and functions that only scripts of an earlier release use. npubuild's own builds watch the compiler."""

import os
import re
import subprocess
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from npubuild.ascend import matrix
from npubuild.compile import cmake_build
from npubuild.compile.command import DEPENDENCY_SUFFIX
from npubuild.compile.database import object_of, read_database, words_of
from npubuild.compile.targets import name_of
from npubuild.trees import ownership


class CMakeBuild(cmake_build.CMakeBuild):
    @property
    def compiles_everything(self) -> bool:
        """Whether no object is left to make."""
        return len(self._units) == sum(len(self._targets.objects_of(target)) for target in self._targets.in_order)

    def targets_to_link(self) -> set[str]:
        """Those that a missing object goes into."""
        compiling = {unit.target for unit in self._missing.among(list(self._units.values()))}
        return {name_of(linker) for target in compiling for linker in self._linkers_of(target)}

    def has_objects_newer_than(self, name: str, product: Path) -> bool:
        linked = [target for target in self._targets.in_order if self.targets[name] in self._linkers_of(target)]
        made = [unit.made for unit in self._units.values() if unit.target in linked]
        return not product.exists() or any(each.stat().st_mtime_ns >= product.stat().st_mtime_ns for each in made)

    def _linkers_of(self, target: str) -> list[str]:
        """The targets that link its objects: itself, unless it is an OBJECT library, which has no link command."""
        linking = [each for each in self._targets.in_order if (self._build / each / "link.txt").exists()]
        if target in linking:
            return [target]
        users = [user for user in linking if target in self._targets.needed_by(user)]
        found = [user for user in users if f"{target}/".encode() in (self._build / user / "build.make").read_bytes()]
        return found or [target]


def changed_outside(build: Path, project: Path, since: float) -> list[str]:
    """The files and folders that are newer than `since` in the include folders outside the project."""
    folders = set[str]()
    for flags in {entry["command"].rpartition(" -o ")[0] for entry in read_database(build)}:
        named = re.findall(r"\0-(?:I|isystem\0)(/[^\0]*)", "\0".join(words_of(flags)))
        folders.update(name for name in map(os.path.normpath, named) if not Path(name).is_relative_to(project))
    if not folders:
        return []
    found = subprocess.run(["find", "-L", *folders, "-newermt", f"@{since}", "-print0"], capture_output=True).stdout
    return os.fsdecode(found).split("\0")[:-1]


def read_dependencies(path: str) -> list[str]:
    """The files that a dependency file lists."""
    with open(path, "rb") as file:
        text = os.fsdecode(file.read()).partition(": ")[2]
    for escaped, plain in (("\\\n", " "), ("\\ ", "\0"), ("\\#", "#"), ("$$", "$")):
        text = text.replace(escaped, plain)
    return [word.replace("\0", " ") for word in text.split()]


def objects_of(build: Path) -> dict[Path, str]:
    """The objects that are there, each with the folder in which it was compiled."""
    return {made: entry["directory"] for entry in read_database(build) if os.path.exists(made := object_of(entry))}


def objects_that_read(objects: Mapping[Path, str] | Path, paths: Iterable[Path | str]) -> list[Path]:
    """`objects` are those of `objects_of`, or their build folder. One with no dependency file counts too.

    A folder among `paths` stands for the files in it, since one may be gone.
    """
    if isinstance(objects, Path):
        objects = objects_of(objects)
    changed = set(map(os.path.realpath, paths))
    if not changed:
        return []

    @cache
    def is_changed(folder: str, name: str) -> bool:
        path = os.path.join(folder, name)
        return not changed.isdisjoint(map(os.path.realpath, (path, os.path.dirname(path))))

    def is_stale(listing: Path, folder: str) -> bool:
        text = listing.read_bytes() if listing.exists() else b""
        if b": " not in text:
            return True
        return any(is_changed(folder, name) for name in read_dependencies(str(listing)))

    return [made for made, folder in objects.items() if is_stale(Path(f"{made}{DEPENDENCY_SUFFIX}"), folder)]


class Matrix(matrix.Matrix):
    driver_verdict = matrix.Matrix.driver_support


def set_aside(state: Path, root: Path, names: Iterable[str], label: str = "") -> Path:
    return ownership.set_aside(state.parent, root, names)
