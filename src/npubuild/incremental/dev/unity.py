"""Groups sources into batches that compile as one file, and so parse their headers only once."""

import math
import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from npubuild.core.files import short_hash
from npubuild.incremental.objects.arguments import CompilerArguments, Unit
from npubuild.incremental.objects.pch import opening_includes

MAX_FILES = 16
# Fewer files than this with the same first includes join their other neighbours, in smaller batches.
_MIN_ALIKE, _MAX_MIXED_FILES = 5, 8
# A larger source would make its batch the slowest part of the build.
_MAX_BYTES = 40_000


def batches(units: Sequence[Unit], unbatched: Collection[Path], jobs: int) -> list[list[Unit]]:
    """Group neighbours with the same flags, by their first includes if possible. Keep enough batches for all jobs."""
    found: list[list[Unit]] = []
    alike: dict[tuple[object, ...], list[Unit]] = {}
    for unit in units:
        opening = opening_includes(str(unit.source))[:2]
        is_suited = unit.source.suffix == ".cpp" and unit.source.stat().st_size < _MAX_BYTES
        if opening and is_suited and unit.source not in unbatched and not _sets_macros(unit):
            alike.setdefault((*_neighbourhood_of(unit), *opening), []).append(unit)
        else:
            found.append([unit])
    most = min(MAX_FILES, math.ceil(len(units) / jobs))
    mixed: dict[tuple[object, ...], list[Unit]] = {}
    for members in alike.values():
        if len(members) < _MIN_ALIKE:
            mixed.setdefault(_neighbourhood_of(members[0]), []).extend(members)
        else:
            found += _divided(members, most)
    for members in mixed.values():
        found += _divided(members, min(most, _MAX_MIXED_FILES))
    return found


def _neighbourhood_of(unit: Unit) -> tuple[object, ...]:
    return (unit.object.parent, unit.source.parent, *CompilerArguments(unit.invocation.argv).flags)


def _sets_macros(unit: Unit) -> bool:
    """Tell whether a source sets macros, which would affect the next source of a batch."""
    return bool(re.search(rb"#\s*(define|undef|pragma)", unit.source.read_bytes()))


def _divided(units: list[Unit], most: int) -> list[list[Unit]]:
    size = math.ceil(len(units) / math.ceil(len(units) / most))
    return [units[start : start + size] for start in range(0, len(units), size)]


def join(batch: Sequence[Unit], build: Path) -> Unit:
    """Return one unit that includes all sources of a batch."""
    first = batch[0]
    if len(batch) == 1:
        return first
    own, joined = CompilerArguments(first.invocation.argv).source, _write_source(batch, build / "npubuild/unity")
    argv = [str(joined) if word == own else word for word in first.invocation.argv]
    return Unit(joined, first.object, first.invocation._replace(argv=argv), tuple(batch))


def _write_source(batch: Sequence[Unit], folder: Path) -> Path:
    """Write the source of a batch. Its paths are relative, so that ccache finds it in another workspace too."""
    text = os.fsencode("".join(f'#include "{os.path.relpath(unit.source, folder)}"\n' for unit in batch))
    path = folder / f"{batch[0].source.stem}-and-{len(batch) - 1}-more-{short_hash(text)[:8]}.cpp"
    folder.mkdir(exist_ok=True)
    path.write_bytes(text)
    return path


def after_failure(batch: Sequence[Unit], output: bytes) -> list[list[Unit]]:
    """Split a batch that has failed: each file with an error compiles alone, or all do if none is named."""
    blamed = set(re.findall(rb"([^\s/:]+):\d+:\d+: (?:fatal )?error", output))
    others = [unit for unit in batch if os.fsencode(unit.source.name) not in blamed]
    if len(others) in (0, len(batch)):
        return [[unit] for unit in batch]
    return [others, *([unit] for unit in batch if unit not in others)]
