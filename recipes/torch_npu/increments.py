"""What an edit of torch_npu's sources calls for. Any doubt means upstream's script."""

import os
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from stages import HEADERS, PLUGIN, Sources, Stages

from npubuild.api import BuildTree, File, differing

_IN_LIBRARY = ("torch_npu/csrc/", f"{PLUGIN}op_plugin/")
# Where setup.py copies files to: every Python file under these folders, and some of the headers under those.
_PYTHON_FOLDERS = {"torch_npu/": "torch_npu/", f"{PLUGIN}op_plugin/python/": "torch_npu/op_plugin/"}
_HEADER_FOLDERS = {"torch_npu/": "torch_npu/include/torch_npu/", "third_party/": "torch_npu/include/third_party/"}
_LINK_MODE = "120000"


class NeedsScript(Exception):
    """Says why there is no shorter path."""


class Increment(NamedTuple):
    # The wheel's members to write, with None for one to delete.
    members: dict[str, bytes | None]
    has_cxx: bool


def increment_for(tree: BuildTree, stages: Stages, built: Sources, wheel: Path) -> Increment:
    """From the `wheel` that was made of the sources `built`."""
    edited = differing(built, stages.sources)
    for name, content_id in (*built.items(), *stages.sources.items()):
        if content_id.startswith(_LINK_MODE) and name.startswith(("torch_npu/", f"{PLUGIN}op_plugin/")) and edited:
            raise NeedsScript(f"{name} is a link, which may lead to an edited file")
    members: dict[str, bytes | None] = {}
    with zipfile.ZipFile(wheel) as archive:
        packed = _Packed(archive, built)
        for name in edited:
            if name in stages.named:
                raise NeedsScript(f"a build script names {name}")
            content = tree.read(name) if name in stages.sources else None
            members |= dict.fromkeys(packed.members_for(name, is_deleted=content is None), content)
    return Increment(members, has_cxx=any(not name.endswith(".py") for name in edited))


class _Packed:
    """Finds a source's copies in the last wheel, and checks that the wheel bears the rules out."""

    def __init__(self, archive: zipfile.ZipFile, built: Sources) -> None:
        self._archive, self._built, self._names = archive, built, set(archive.namelist())

    def members_for(self, source: str, is_deleted: bool) -> list[str]:
        is_new = source not in self._built
        if source.endswith(".py") and (places := list(_places(source, _PYTHON_FOLDERS))):
            self._check_python_rule(source, places, is_new)
        elif not source.startswith(_IN_LIBRARY) or not source.endswith((".cpp", *HEADERS)):
            raise NeedsScript(f"{source} is neither Python nor C++ of the library")
        elif (is_new or is_deleted) and not source.endswith(".cpp"):
            raise NeedsScript(f"the header {source} was added or deleted")
        elif is_new and any(re.fullmatch(r"torch_npu/(csrc|include)/.*\.cpp", name) for name in self._names):
            raise NeedsScript(f"the wheel may have to hold {source}")
        else:
            places = [place for place in _places(source, _HEADER_FOLDERS) if place in self._names]
        if not is_new:
            self._check_copies(source, places)
        return places

    def _check_python_rule(self, source: str, places: list[str], is_new: bool) -> None:
        if not is_new:
            is_expected = self._names.issuperset(places)
        else:
            others = (name for name in self._built if name.endswith(".py") and "/." not in name)
            has_all = all(self._names.issuperset(_places(name, _PYTHON_FOLDERS)) for name in others)
            is_expected = has_all and "/." not in source and self._names.isdisjoint(places)
        if not is_expected:
            raise NeedsScript(f"it is not certain where {source} goes in the wheel")

    def _check_copies(self, source: str, places: list[str]) -> None:
        """The old content is at those places, and nowhere else under its name."""
        ending = f"/{os.path.basename(source)}"
        for name in self._names:
            if not name.endswith(ending):
                continue
            content = self._archive.read(name)
            is_a_copy = File(content).content_id.split()[1] == self._built[source].split()[1]
            if name in places and not is_a_copy:
                raise NeedsScript(f"the build changes {source} on its way into the wheel")
            if name not in places and is_a_copy and content:
                raise NeedsScript(f"{source} may also be the wheel's {name}")


def _places(source: str, folders: dict[str, str]) -> Iterator[str]:
    for folder, place in folders.items():
        if source.startswith(folder):
            yield place + source.removeprefix(folder)
