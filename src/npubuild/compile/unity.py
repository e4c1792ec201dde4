"""Which sources can be compiled as one file. They then share the parsing of their headers, and their templates."""

import hashlib
import math
import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from npubuild.compile.command import Command
from npubuild.compile.pch import opening_includes
from npubuild.compile.targets import Unit
from npubuild.stages.watch import Call

MAX_FILES = 16
# Fewer files than this with the same first includes join their other neighbours, in smaller batches.
_MIN_ALIKE, _MAX_MIXED_FILES = 5, 8
# A larger source would make its batch the slowest part of the build.
_MAX_BYTES = 40_000


def batches(units: Sequence[Unit], alone: Collection[Path], jobs: int) -> list[list[Unit]]:
    """Neighbours with the same flags go together, by their first includes if they can. No job is left idle for it."""
    found: list[list[Unit]] = []
    alike: dict[tuple[object, ...], list[Unit]] = {}
    for unit in units:
        opening = opening_includes(str(unit.source))[:2]
        is_suited = unit.source.suffix == ".cpp" and unit.source.stat().st_size < _MAX_BYTES
        if opening and is_suited and unit.source not in alone:
            alike.setdefault((*_neighbourhood_of(unit), *opening), []).append(unit)
        else:
            found.append([unit])
    most = min(MAX_FILES, math.ceil(len(units) / jobs))
    mixed: dict[tuple[object, ...], list[Unit]] = {}
    for members in alike.values():
        if len(members) < _MIN_ALIKE and not any(map(_sets_macros, members)):
            mixed.setdefault(_neighbourhood_of(members[0]), []).extend(members)
        else:
            found += _divided(members, most)
    for members in mixed.values():
        found += _divided(members, min(most, _MAX_MIXED_FILES))
    return found


def _neighbourhood_of(unit: Unit) -> tuple[object, ...]:
    return (unit.target, unit.source.parent, *Command(unit.call.words).flags)


def _sets_macros(unit: Unit) -> bool:
    """They would reach the headers that the next file includes."""
    return bool(re.search(rb"#\s*(define|undef|pragma)", unit.source.read_bytes()))


def _divided(units: list[Unit], most: int) -> list[list[Unit]]:
    size = math.ceil(len(units) / math.ceil(len(units) / most))
    return [units[start : start + size] for start in range(0, len(units), size)]


def call_for(batch: Sequence[Unit], build: Path) -> Call:
    call = batch[0].call
    if len(batch) == 1:
        return call
    own, joined = Command(call.words).source, str(_write_source(batch, build / "npubuild/unity"))
    return call._replace(words=[joined if word == own else word for word in call.words])


def _write_source(batch: Sequence[Unit], folder: Path) -> Path:
    """Its paths are relative, so that ccache knows it again in another workspace."""
    text = os.fsencode("".join(f'#include "{os.path.relpath(unit.source, folder)}"\n' for unit in batch))
    path = folder / f"{batch[0].source.stem}-and-{len(batch) - 1}-more-{hashlib.sha256(text).hexdigest()[:8]}.cpp"
    folder.mkdir(exist_ok=True)
    path.write_bytes(text)
    return path


def after_failure(batch: Sequence[Unit], output: bytes) -> list[list[Unit]]:
    """The files with errors go alone, and the others try again. If no file is named, all go alone."""
    blamed = set(re.findall(rb"([^\s/:]+):\d+:\d+: (?:fatal )?error", output))
    others = [unit for unit in batch if os.fsencode(unit.source.name) not in blamed]
    if len(others) in (0, len(batch)):
        return [[unit] for unit in batch]
    return [others, *([unit] for unit in batch if unit not in others)]
