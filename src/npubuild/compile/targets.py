"""The targets that `make` builds in a CMake build folder, and their order."""

import graphlib
import re
from pathlib import Path

_EDGE = re.compile(r"^(\S*all): (\S+/all)$", re.MULTILINE)


class Targets:
    """A target is known by its folder, such as CMakeFiles/library.dir. There are none if CMake wrote no Makefile2."""

    def __init__(self, build: Path) -> None:
        self._build = build
        self._linkers: dict[str, list[str]] = {}
        rules = build / "CMakeFiles/Makefile2"
        self._needs: dict[str, list[str]] = {}
        if rules.exists():
            for rule, needed in _EDGE.findall(rules.read_text(errors="replace")):
                self._needs.setdefault(rule, []).append(needed)
        # Each comes after those that it needs.
        self.in_order = self._needed_by("all")

    def needed_by(self, target: str) -> list[str]:
        return self._needed_by(f"{target}/all")

    def linkers_of(self, target: str) -> list[str]:
        """The targets that link its objects: itself, unless it is an OBJECT library, which has no link command."""
        if target not in self._linkers:
            self._linkers[target] = [target] if self._links(target) else self._users_of_objects(target)
        return self._linkers[target]

    def _links(self, target: str) -> bool:
        return (self._build / target / "link.txt").exists()

    def _users_of_objects(self, target: str) -> list[str]:
        users = (other for other in self.in_order if self._links(other) and target in self.needed_by(other))
        found = [user for user in users if f"{target}/".encode() in (self._build / user / "build.make").read_bytes()]
        return found or [target]

    def _needed_by(self, rule: str) -> list[str]:
        reached: dict[str, list[str]] = {}
        queue = list(self._needs.get(rule, ()))
        for each in queue:
            if each not in reached:
                reached[each] = self._needs.get(each, [])
                queue += reached[each]
        ordered = graphlib.TopologicalSorter(reached).static_order()
        return [each.removesuffix("/all") for each in ordered if each.endswith(".dir/all")]


def name_of(target: str) -> str:
    """As CMakeLists.txt calls it."""
    return Path(target).stem
