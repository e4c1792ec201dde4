"""Reads the YAML that people write, and checks the shape of its values. Every scalar is text."""

from collections.abc import Collection
from pathlib import Path

from npubuild.errors import Problem, unknown
from npubuild.located import Data, Text, located, where

__all__ = ["Data", "Text", "boolean", "fields", "items", "load", "located", "number", "text", "texts", "where"]
MAX_BYTES = 1 << 20
_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def load(path: Path) -> Data:
    """The file's one document. An empty file is an empty mapping."""
    from npubuild.yaml_reader import read  # most steps' processes read no YAML, and start faster without it

    if path.stat().st_size > MAX_BYTES:
        raise Problem("the file is larger than 1 MiB", where=path, fix="Split it, or check that it is the right file.")
    return read(path)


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


def items(value: object, what: str) -> list[Data]:
    """A list; one value stands for a list of one."""
    if isinstance(value, dict):
        raise _wrong_shape(value, what, "a list", "[a, b], or one '- item' per line")
    if isinstance(value, list):
        return list(value)
    return [value] if value else []


def texts(value: object, what: str) -> tuple[str, ...]:
    return tuple(text(item, f"each item of {what}") for item in items(value, what))


def fields(
    value: object, what: str, allowed: Collection[str] | None = None, required: Collection[str] = ()
) -> dict[str, Data]:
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
