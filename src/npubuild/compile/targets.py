"""The targets that `make` builds in a CMake build folder, and their order."""

import graphlib
import re
from pathlib import Path

_EDGE = re.compile(r"^(\S*all): (\S+/all)$", re.MULTILINE)


class Targets:
    """A target is known by its folder, such as CMakeFiles/library.dir. There are none if CMake wrote no Makefile2."""

    def __init__(self, build: Path) -> None:
        rules = build / "CMakeFiles/Makefile2"
        self._needs: dict[str, list[str]] = {}
        if rules.exists():
            for rule, needed in _EDGE.findall(rules.read_text(errors="replace")):
                self._needs.setdefault(rule, []).append(needed)
        # Each comes after those that it needs.
        self.in_order = self._needed_by("all")

    def needed_by(self, target: str) -> list[str]:
        return self._needed_by(f"{target}/all")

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
