"""Versioned JSON files: everything that npubuild keeps between runs. Each is checked against a type when read."""

import json
import os
import types
import typing
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypedDict, TypeVar, cast

from npubuild.core.errors import Problem
from npubuild.core.files import write_atomically
from npubuild.core.messages import msg

FORMAT = 1
_BEFORE_CHECKSUM = b', "crc32": '
Stored = TypeVar("Stored")


def check_format(found: object, where: object) -> None:
    if not str(found).isdecimal() or len(str(found)) > 9:
        fix = msg("Restore the file, or delete it to start again.")
        raise Problem(msg("it has no format version"), where=where, fix=fix)
    if int(str(found)) > FORMAT:
        fix = msg("Upgrade npubuild. The file was not changed.")
        raise Problem(msg("it has format {0}, and this npubuild reads up to {1}", found, FORMAT), where=where, fix=fix)


def load(path: Path) -> dict[str, Any]:
    """The stored mapping, of any shape. A missing or damaged file is an empty one."""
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


def load_as(path: Path, shape: type[Stored]) -> Stored | None:
    """`shape` is a TypedDict. A file that is missing or has another shape gives None, so its work is done again."""
    data = load(path)
    return cast(Stored, data) if data and fits(data, shape) else None


def save(path: Path, data: Mapping[str, object], indent: int | None = 1, sealed: bool = True) -> None:
    """A file that people or their tools may reformat is not `sealed` with a checksum."""
    content = json.dumps({"format": FORMAT, **data}, indent=indent).encode()
    if sealed:
        start = content.removesuffix(b"}").rstrip()
        content = start + _BEFORE_CHECKSUM + f'"{_checksum(start)}"}}'.encode()
    write_atomically(path, content + b"\n")


def fits(value: object, shape: Any) -> bool:
    """`shape` is made of TypedDicts, mappings, lists, unions, literals and plain types."""
    if shape is Any:
        return True
    if shape is float:
        return isinstance(value, int | float)
    origin, arguments = _parts(shape)
    if origin is None:
        return _fits_fields(value, shape) if typing.is_typeddict(shape) else isinstance(value, shape)
    if origin in (typing.Union, types.UnionType):
        return any(fits(value, each) for each in arguments)
    if origin is typing.Literal:
        return value in arguments
    if origin in (dict, Mapping):
        return isinstance(value, dict) and _all_fit(list(value.values()), arguments[1])
    if origin in (list, Sequence):
        return isinstance(value, list) and _all_fit(value, arguments[0])
    raise TypeError(f"{shape} is not a shape of JSON")


@cache
def _parts(shape: Any) -> tuple[Any, tuple[Any, ...]]:
    return typing.get_origin(shape), typing.get_args(shape)


def _all_fit(values: list[object], shape: Any) -> bool:
    if shape is str:  # the listing of a source tree has thousands
        return set(map(type, values)) <= {str}
    return all(fits(value, shape) for value in values)


def _fits_fields(value: object, shape: Any) -> bool:
    if not isinstance(value, dict) or not value.keys() >= shape.__required_keys__:
        return False
    return all(fits(value[name], field) for name, field in shape.__annotations__.items() if name in value)


class _Memo(TypedDict):
    # By name: the source, and the answer.
    answers: dict[str, list[Any]]


def remembered(file: Path, name: str, source: str, work_out: Callable[[], Stored]) -> Stored:
    """Only saves time, and may be lost at any moment. `source` is a hash of all that the JSON answer follows from."""
    answers = _answers_in(file)
    if answers.get(name, [])[:-1] != [source]:
        answers[name] = [source, work_out()]
        if file.parent.is_dir():
            with suppress(OSError):
                save(file, _Memo(answers=dict(answers)), indent=None)
    return cast(Stored, answers[name][1])


@cache
def _answers_in(file: Path) -> dict[str, list[Any]]:
    stored = load_as(file, _Memo)
    return stored["answers"] if stored else {}
