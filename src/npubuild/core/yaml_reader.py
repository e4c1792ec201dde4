"""Parses YAML into located values, within limits of depth and count."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from npubuild.core.document import Data, Fields, Items, Text, where
from npubuild.core.errors import Problem
from npubuild.core.messages import msg

MAX_DEPTH = 32
MAX_VALUES = 200_000  # aliases count as what they expand to
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def read(path: Path) -> Data:
    _refuse_a_conflict(path)
    try:
        return _YamlParser(path).document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise Problem(
            msg("not valid YAML: {0}", error.problem),
            where=f"{path}:{mark.line + 1 if mark else 1}",
            fix=msg(
                "Indent with spaces (not tabs or no-break ones); quote a value that starts with '{{{{' or holds ': '."
            ),
        ) from None
    except yaml.YAMLError:
        raise Problem(msg("the file is not UTF-8 text"), where=path, fix=msg("Save it as UTF-8.")) from None


def _refuse_a_conflict(path: Path) -> None:
    content = path.read_bytes()
    if marker := re.search(rb"^(<{7}|>{7}) |^={7}\r?$", content, re.MULTILINE):
        line = content.count(b"\n", 0, marker.start()) + 1
        fix = msg("Keep one side of each conflict, or take a whole side: git checkout --ours {0}", path.name)
        raise Problem(msg("it has a merge conflict that is not resolved"), where=f"{path}:{line}", fix=fix)


class _YamlParser:
    def __init__(self, path: Path) -> None:
        self.path = str(path)
        self.events: Iterator[Any] = yaml.parse(path.read_bytes(), Loader=_LOADER)
        self.anchors: dict[str, tuple[Data, int]] = {}
        self.count = 0

    def document(self) -> Data:
        found = []
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent) and (value := self.value(next(self.events), 0)) != "":
                found.append(value)
        if len(found) > 1:
            raise Problem(msg("a second YAML document"), where=where(found[1]), fix=msg("Remove the '---' above it."))
        nothing = Fields()
        nothing.where = f"{self.path}:1"
        return found[0] if found else nothing

    def value(self, event: Any, depth: int) -> Data:
        place = f"{self.path}:{event.start_mark.line + 1}"
        if depth > MAX_DEPTH or self.count > MAX_VALUES:
            fix = msg("Simplify the file.")
            raise Problem(msg("over {0} levels deep or {1} values", MAX_DEPTH, MAX_VALUES), where=place, fix=fix)
        before = self.count
        self.count += 1
        result: Data
        if isinstance(event, yaml.ScalarEvent):
            result = Text(event.value)
            if "\0" in result:
                raise Problem(msg("a NUL character"), where=place, fix=msg("Remove it."))
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                fix = msg("Quote text that starts with '*'.")
                raise Problem(msg("'*{0}' names no anchor", event.anchor), where=place, fix=fix)
            result, size = self.anchors[event.anchor]
            self.count += size
            return result
        elif isinstance(event, yaml.SequenceStartEvent):
            result = Items(self.children(depth))
        else:
            result = self.mapping(self.children(depth), place)
        result.where = place
        if event.anchor:
            self.anchors[event.anchor] = (result, self.count - before)
        return result

    def children(self, depth: int) -> list[Data]:
        found = []
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            found.append(self.value(event, depth + 1))
        return found

    def mapping(self, children: list[Data], place: str) -> Fields:
        result = Fields()
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key, str):
                raise Problem(msg("a key must be text"), where=place, fix=msg("Quote a value that starts with '{{{{'."))
            if key in result:
                raise Problem(msg("'{0}' is given twice", key), where=where(key), fix=msg("Keep one of the two."))
            result[key] = value
        return result
