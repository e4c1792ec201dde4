"""Reads the YAML that people write. Every scalar is text, and every value knows its file and line."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import yaml

from npubuild.errors import Problem, unknown

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_VALUES = 200_000  # aliases count as what they expand to
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


class Text(str):
    where = ""


class Items(list[Any]):
    where = ""


class Fields(dict[str, Any]):
    where = ""


def where(value: object) -> str:
    return getattr(value, "where", "")


def located(value: str, place: str) -> Text:
    result = Text(value)
    result.where = place
    return result


def load(path: Path) -> Any:
    """The file's one document; an empty file is an empty mapping."""
    if path.stat().st_size > MAX_BYTES:
        raise Problem("the file is larger than 1 MiB", where=path, fix="Split it, or check that it is the right file.")
    try:
        return _Reader(path).document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise Problem(
            f"not valid YAML: {error.problem}",
            where=f"{path}:{mark.line + 1 if mark else 1}",
            fix="Indent with spaces (not tabs or no-break ones); quote a value that starts with '{{' or holds ': '.",
        ) from None
    except yaml.YAMLError:
        raise Problem("the file is not UTF-8 text", where=path, fix="Save it as UTF-8.") from None


class _Reader:
    def __init__(self, path: Path) -> None:
        self.path = str(path)
        self.events: Iterator[Any] = yaml.parse(path.read_bytes(), Loader=_LOADER)
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.count = 0

    def document(self) -> Any:
        found = [self.value(next(self.events), 0) for e in self.events if isinstance(e, yaml.DocumentStartEvent)]
        found = [value for value in found if value != ""]
        if len(found) > 1:
            raise Problem("a second YAML document", where=where(found[1]), fix="Remove the '---' above it.")
        nothing = Fields()
        nothing.where = f"{self.path}:1"
        return found[0] if found else nothing

    def value(self, event: Any, depth: int) -> Any:
        place = f"{self.path}:{event.start_mark.line + 1}"
        if depth > MAX_DEPTH or self.count > MAX_VALUES:
            raise Problem(f"over {MAX_DEPTH} levels deep or {MAX_VALUES} values", where=place, fix="Simplify the file.")
        before = self.count
        self.count += 1
        result: Any
        if isinstance(event, yaml.ScalarEvent):
            result = Text(event.value)
            if "\0" in result:
                raise Problem("a NUL character", where=place, fix="Remove it.")
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise Problem(f"'*{event.anchor}' names no anchor", where=place, fix="Quote text that starts with '*'.")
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

    def children(self, depth: int) -> list[Any]:
        found = []
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            found.append(self.value(event, depth + 1))
        return found

    def mapping(self, children: list[Any], place: str) -> Fields:
        result = Fields()
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key, str):
                raise Problem("a key must be text", where=place, fix="Quote a value that starts with '{{'.")
            if key in result:
                raise Problem(f"'{key}' is given twice", where=where(key), fix="Keep one of the two.")
            result[key] = value
        return result


def _wrong_shape(value: object, what: str, shape: str, example: str) -> Problem:
    return Problem(f"{what} must be {shape}", where=where(value), fix=f"Write it as {example}.")


def text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise _wrong_shape(value, what, "text", "one value, in quotes if it starts with '[' or '{'")
    return value


def boolean(value: object, what: str) -> bool:
    if text(value, what).lower() not in _BOOLEANS:
        raise _wrong_shape(value, what, f"true or false, not '{value}'", "true or false")
    return _BOOLEANS[str(value).lower()]


def number(value: object, what: str) -> float:
    if not text(value, what).replace(".", "", 1).isdecimal():
        raise _wrong_shape(value, what, f"a number, not '{value}'", "digits, such as 1.5")
    return float(str(value))


def items(value: object, what: str) -> list[Any]:
    """A list; one value stands for a list of one."""
    if isinstance(value, dict):
        raise _wrong_shape(value, what, "a list", "[a, b], or one '- item' per line")
    return list(value) if isinstance(value, list) else [value] if value else []


def texts(value: object, what: str) -> tuple[str, ...]:
    return tuple(text(item, f"each item of {what}") for item in items(value, what))


def fields(
    value: object, what: str, allowed: Collection[str] | None = None, required: Collection[str] = ()
) -> dict[str, Any]:
    mapping = value or {}
    if not isinstance(mapping, dict):
        raise _wrong_shape(value, what, "a mapping", "'key: value' lines, with a space after each colon")
    for key in mapping:
        if allowed is not None and key not in allowed:
            raise unknown(f"key in {what}:", key, allowed, where(key))
    for key in required:
        if not mapping.get(key):
            raise Problem(f"{what} has no '{key}'", where=where(value), fix=f"Add '{key}: ...'.")
    return mapping
