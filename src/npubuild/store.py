"""Versioned JSON files: everything that npubuild keeps between runs."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from npubuild.errors import Problem
from npubuild.files import write_atomically

FORMAT = 1


def check_format(found: object, where: object) -> None:
    if not str(found).isdecimal():
        raise Problem("it has no format version", where=where, fix="Restore the file, or delete it to start afresh.")
    if int(str(found)) > FORMAT:
        raise Problem(
            f"it has format {found}, and this npubuild reads up to {FORMAT}",
            where=where,
            fix="Upgrade npubuild. The file was not changed.",
        )


def load(path: Path) -> dict[str, Any]:
    """The stored mapping. A missing or torn file is an empty one, so its work is done again."""
    try:
        data = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}
    if not isinstance(data, dict):
        return {}
    check_format(data.pop("format", None), path)
    return data


def save(path: Path, data: Mapping[str, Any], indent: int | None = 1) -> None:
    write_atomically(path, json.dumps({"format": FORMAT, **data}, indent=indent) + "\n")
