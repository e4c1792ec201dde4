"""Versioned JSON files: everything that npubuild keeps between runs."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

from npubuild.errors import Problem
from npubuild.files import write_atomically
from npubuild.shapes import fits

FORMAT = 1
Stored = TypeVar("Stored")


def check_format(found: object, where: object) -> None:
    if not str(found).isdecimal():
        raise Problem("it has no format version", where=where, fix="Restore the file, or delete it to start again.")
    if int(str(found)) > FORMAT:
        raise Problem(
            f"it has format {found}, and this npubuild reads up to {FORMAT}",
            where=where,
            fix="Upgrade npubuild. The file was not changed.",
        )


def load(path: Path) -> dict[str, Any]:
    """The stored mapping, unchecked. A missing or partly written file is an empty one."""
    try:
        data = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}
    if not isinstance(data, dict):
        return {}
    check_format(data.pop("format", None), path)
    return data


def load_as(path: Path, shape: type[Stored]) -> Stored | None:
    """`shape` is a TypedDict. A file that is missing or has another shape gives None, so its work is done again."""
    data = load(path)
    return cast(Stored, data) if data and fits(data, shape) else None


def save(path: Path, data: Mapping[str, object], indent: int | None = 1) -> None:
    write_atomically(path, json.dumps({"format": FORMAT, **data}, indent=indent) + "\n")
