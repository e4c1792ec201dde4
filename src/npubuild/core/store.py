"""Stores all that npubuild keeps between runs, as versioned JSON. Each file is checked against a type when read."""

import json
import os
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypedDict, TypeVar, cast

import msgspec

from npubuild.core.errors import Problem
from npubuild.core.files import write_atomically
from npubuild.core.messages import msg

FORMAT = 1
_BEFORE_CHECKSUM = b', "crc32": '
Loaded = TypeVar("Loaded")


def check_format(found: object, where: object) -> None:
    if not str(found).isdecimal() or len(str(found)) > 9:
        fix = msg("Restore the file, or delete it to start again.")
        raise Problem(msg("it has no format version"), where=where, fix=fix)
    if int(str(found)) > FORMAT:
        fix = msg("Upgrade npubuild. The file was not changed.")
        raise Problem(msg("it has format {0}, and this npubuild reads up to {1}", found, FORMAT), where=where, fix=fix)


def load(path: Path) -> dict[str, Any]:
    """Load a stored mapping of any shape. A missing or damaged file gives an empty one."""
    if not os.path.isfile(path):
        return {}
    try:
        content = path.read_bytes()
        data = json.loads(content)
    except (FileNotFoundError, ValueError, RecursionError):
        return {}
    if not isinstance(data, dict) or not str(data.get("format")).isdecimal():
        return {}
    check_format(data.pop("format"), path)
    if "crc32" in data and data.pop("crc32") != _checksum(content.rpartition(_BEFORE_CHECKSUM)[0]):
        return {}
    return data


def _checksum(content: bytes) -> str:
    return f"{zlib.crc32(content):08x}"


def load_as(path: Path, shape: type[Loaded]) -> Loaded | None:
    """Load a file as a TypedDict or a dataclass. Return None if it is missing or has another shape."""
    data = load(path)
    try:
        loaded = msgspec.convert(data, shape) if data else None
    except msgspec.ValidationError:
        return None
    # A TypedDict keeps the keys that it does not name, such as the templates of its messages.
    return cast(Loaded, data) if isinstance(loaded, dict) else loaded


def save(path: Path, data: object, indent: int | None = 1, sealed: bool = True) -> None:
    """Save a mapping or a dataclass. A file that people or their tools may reformat is not `sealed` with a checksum."""
    fields = data if isinstance(data, Mapping) else msgspec.to_builtins(data)
    # msgspec's own JSON cannot hold a file name that is not UTF-8.
    content = json.dumps({"format": FORMAT, **fields}, indent=indent).encode()
    if sealed:
        start = content.removesuffix(b"}").rstrip()
        content = start + _BEFORE_CHECKSUM + f'"{_checksum(start)}"}}'.encode()
    write_atomically(path, content + b"\n")


def has_shape(value: object, shape: object) -> bool:
    try:
        msgspec.convert(value, shape)
    except msgspec.ValidationError:
        return False
    return True


class _Memo(TypedDict):
    # By name: the source, and the answer.
    answers: dict[str, list[Any]]


def memoised(file: Path, name: str, source: str, compute: Callable[[], Loaded]) -> Loaded:
    """Cache a JSON result in a file, which may be lost at any time. `source` is a hash of all its inputs."""
    answers = _answers_in(file)
    if answers.get(name, [])[:-1] != [source]:
        answers[name] = [source, compute()]
        if file.parent.is_dir():
            with suppress(OSError):
                save(file, _Memo(answers=dict(answers)), indent=None)
    return cast(Loaded, answers[name][1])


@cache
def _answers_in(file: Path) -> dict[str, list[Any]]:
    stored = load_as(file, _Memo)
    return stored["answers"] if stored else {}
