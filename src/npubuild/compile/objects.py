"""The objects of a CMake build. Beside each lies a receipt, which says how it was compiled.

An object counts only with the receipt of today's command. So neither a file's time nor a rewritten flags.make decides.
"""

import hashlib
import os
import re
import shutil
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from npubuild.compile.command import DEPENDENCY_SUFFIX
from npubuild.compile.stale import KEPT_SUFFIX, object_of, read_database
from npubuild.files import remove

_RECEIPT_SUFFIX = ".receipt"
_DEBUG_FLAGS = " -O0 -g"
_TARGET = re.compile(r"(.*?CMakeFiles/[^/]+\.dir)/")
# Some projects have make put each file's name into a -D.
_FILE_NAME = "$(notdir $(abspath $<))"


class Unit(NamedTuple):
    """One source, and how it becomes an object."""

    source: Path
    made: Path
    target: str
    folder: str
    # A line for the shell, less "-o OBJECT -c SOURCE".
    command: str
    # It stands for the command, less the macros that the source does not use.
    digest: str
    is_for_debugging: bool


def read_units(
    build: Path, targets: Collection[str], macros: Mapping[str, list[str]], debugged: Collection[Path]
) -> tuple[list[Unit], set[str]]:
    """Also returns the targets with a file that only make can compile: it has make's variables, or is not made yet."""
    units, left_to_make = [], set()
    for entry in read_database(build):
        source, made = Path(entry["file"]), object_of(entry)
        target = _TARGET.match(os.path.relpath(made, build))
        command = entry["command"].rpartition(" -o ")[0].replace(_FILE_NAME, source.name)
        if not target or target[1] not in targets:
            continue
        if "$" in command or not source.exists():
            left_to_make.add(target[1])
            continue
        if source in debugged:
            command += _DEBUG_FLAGS
        deciding = command
        for macro, users in macros.items():
            if entry["file"] not in users:
                deciding = re.sub(rf" '?-D{macro}=\S+", "", deciding)
        digest = hashlib.sha256(os.fsencode(deciding)).hexdigest()
        units.append(Unit(source, made, target[1], entry["directory"], command, digest, source in debugged))
    return units, left_to_make


def write_receipts(together: Sequence[Unit]) -> None:
    """`together` were compiled as one file, so none of their objects counts without the others."""
    batch = hashlib.sha256(ascii([unit.made for unit in together]).encode()).hexdigest()
    for unit in together:
        _write_receipt(unit.made, _Receipt(unit.digest, batch, len(together)))


def missing(units: Sequence[Unit]) -> list[Unit]:
    """Those that must be compiled. Their old objects are gone when this returns."""
    receipts = {unit.made: _receipt_for_today(unit) for unit in units}
    present = Counter(receipt.batch for receipt in receipts.values() if receipt)
    found = []
    for unit in units:
        receipt = receipts[unit.made]
        if not receipt or present[receipt.batch] != receipt.size:
            for suffix in ("", _RECEIPT_SUFFIX):
                remove(Path(f"{unit.made}{suffix}"))
            found.append(unit)
    return found


class _Receipt(NamedTuple):
    digest: str
    batch: str
    size: int


def _stamp_of(made: Path) -> str:
    """It tells an object that something else has changed since."""
    info = made.stat()
    return f"{info.st_size}@{info.st_mtime_ns}"


def _write_receipt(made: Path, receipt: _Receipt) -> None:
    Path(f"{made}{_RECEIPT_SUFFIX}").write_text(f"{receipt.digest} {receipt.batch} {receipt.size} {_stamp_of(made)}")


def _receipt_of(made: Path) -> _Receipt | None:
    try:
        digest, batch, size, stamp = Path(f"{made}{_RECEIPT_SUFFIX}").read_text().split()
        return _Receipt(digest, batch, int(size)) if stamp == _stamp_of(made) else None
    except (OSError, ValueError):
        return None


def _receipt_for_today(unit: Unit) -> _Receipt | None:
    """While a file is debugged, its plain object is kept aside, so that going back costs no compile."""
    receipt, kept = _receipt_of(unit.made), Path(f"{unit.made}{KEPT_SUFFIX}")
    if receipt and receipt.digest == unit.digest:
        return receipt
    if unit.is_for_debugging and receipt and receipt.size == 1:
        _move(unit.made, kept)
    elif (earlier := _receipt_of(kept)) and earlier.digest == unit.digest:
        _move(kept, unit.made)
        os.utime(unit.made)  # so that the library is linked again
        _write_receipt(unit.made, earlier)
        return earlier
    return None


def _move(made: Path, target: Path) -> None:
    """In an order that a kill cannot turn into an object with another one's receipt."""
    target.unlink(missing_ok=True)
    for suffix in (DEPENDENCY_SUFFIX, _RECEIPT_SUFFIX):
        shutil.copyfile(f"{made}{suffix}", f"{target}{suffix}")
    made.rename(target)
