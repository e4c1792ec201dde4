"""Versioned JSON files: everything that npubuild keeps between runs."""

import json
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

from npubuild.errors import Problem
from npubuild.files import write_atomically
from npubuild.shapes import fits

FORMAT = 1
_BEFORE_CHECKSUM = b', "crc32": '
Stored = TypeVar("Stored")


def check_format(found: object, where: object) -> None:
    if not str(found).isdecimal() or len(str(found)) > 9:
        raise Problem("it has no format version", where=where, fix="Restore the file, or delete it to start again.")
    if int(str(found)) > FORMAT:
        raise Problem(
            f"it has format {found}, and this npubuild reads up to {FORMAT}",
            where=where,
            fix="Upgrade npubuild. The file was not changed.",
        )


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
    # Files of the first release have no checksum.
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
