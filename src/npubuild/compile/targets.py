"""The targets that `make` builds in a CMake build folder, their order, and the commands that compile their sources."""

import graphlib
import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from npubuild.compile.command import Command, plain_words
from npubuild.stages.watch import Call

_EDGE = re.compile(r"^(\S*all): (\S+/all)$", re.MULTILINE)
_RULE = re.compile(r"^([^\s#][^:\n]*): (.+)$", re.MULTILINE)


class Unit(NamedTuple):
    """One source, and how it becomes an object."""

    source: Path
    made: Path
    target: str
    call: Call


class Targets:
    """A target is known by its folder, such as CMakeFiles/library.dir. There are none if CMake wrote no Makefile2."""

    def __init__(self, build: Path) -> None:
        self._build = build
        self._needs: dict[str, list[str]] = {}
        for rule, needed in _EDGE.findall(_text_of(build / "CMakeFiles/Makefile2")):
            self._needs.setdefault(rule, []).append(needed)
        self._rules = {target: self._read_rules(target) for target in self._needed_by("all")}
        self._add_needs_by_path()
        # Each comes after those that it needs.
        self.in_order = self._needed_by("all")

    def needed_by(self, target: str) -> list[str]:
        return self._needed_by(f"{target}/all")

    def objects_of(self, target: str) -> list[str]:
        return [name for name in self._rules[target] if name.startswith(f"{target}/") and name.endswith(".o")]

    def generated_for(self, target: str) -> list[str]:
        """The files that make writes before it compiles the target's sources."""
        return self._rules[target].get(f"{target}/depend", [])

    def units_of(self, target: str, make: Call, real_words: Mapping[str, list[str]]) -> list[Unit]:
        """As make says it would compile them. An object that is not made by one of the wrappers is left to make."""
        objects = self.objects_of(target)
        if not objects:
            return []
        options = ["--dry-run", "--keep-going", "-f", f"{target}/build.make", f"--what-if={target}/flags.make"]
        options += [f"--old-file={name}" for name in self.generated_for(target)]
        said = subprocess.run([*make.words, *options, *objects], cwd=self._build, env=make.env, capture_output=True)
        units = []
        for line in os.fsdecode(said.stdout).splitlines():
            move, _, rest = line.rpartition(" && ")
            words, folder = plain_words(rest), plain_words(move) if move else ["cd", str(self._build)]
            if words and os.path.basename(words[0]) == "ccache":
                del words[0]
            if words and words[0] in real_words and len(folder) == 2 and folder[0] == "cd":
                command = Command([*real_words[words[0]], *words[1:]])
                if command.source:
                    source, made = Path(folder[1], command.source), Path(folder[1], command.options["-o"])
                    units.append(Unit(source, made, target, Call(command.words, folder[1], make.env)))
        return units

    def _read_rules(self, target: str) -> dict[str, list[str]]:
        rules: dict[str, list[str]] = {}
        for name, needed in _RULE.findall(_text_of(self._build / target / "build.make")):
            rules.setdefault(name, []).extend(needed.split())
        return rules

    def _add_needs_by_path(self) -> None:
        """CMake does not know that one target needs another if it links that one's library by its path."""
        makers: dict[str, str] = {}
        for target, rules in self._rules.items():
            makers |= {self._absolute(product): target for product in rules.get(f"{target}/build", ())}
        for target, rules in self._rules.items():
            without_a_rule = {name for needed in rules.values() for name in needed} - rules.keys()
            others = {makers.get(self._absolute(name), target) for name in without_a_rule} - {target}
            self._needs.setdefault(f"{target}/all", []).extend(f"{other}/all" for other in sorted(others))

    def _absolute(self, name: str) -> str:
        return os.path.normpath(os.path.join(self._build, name))

    def _needed_by(self, rule: str) -> list[str]:
        reached: dict[str, list[str]] = {}
        queue = list(self._needs.get(rule, ()))
        for each in queue:
            if each not in reached:
                reached[each] = self._needs.get(each, [])
                queue += reached[each]
        ordered = graphlib.TopologicalSorter(reached).static_order()
        return [each.removesuffix("/all") for each in ordered if each.endswith(".dir/all")]


def _text_of(path: Path) -> str:
    return os.fsdecode(path.read_bytes()) if path.is_file() else ""


def name_of(target: str) -> str:
    """As CMakeLists.txt calls it."""
    return Path(target).stem
