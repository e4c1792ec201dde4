"""Splits a large generated source, so that its parts compile side by side and an edit compiles only its own part."""

import json
import os
import zlib
from pathlib import Path

from npubuild.core.files import short_hash, write_atomically
from npubuild.incremental.dev.outline import Item, Unreadable, outline_of
from npubuild.incremental.objects.arguments import CompilerArguments, Unit

MIN_BYTES = 200_000
PARTS = 8


def split(text: str) -> list[str]:
    """Split a source that holds only functions with external linkage. Return nothing for any other source."""
    try:
        items = outline_of(text)
    except Unreadable:
        return []
    definitions = [item for item in items if item.kind == "definition"]
    if len(definitions) < PARTS or not all(_may_be_in_each(item, definitions[0]) for item in items):
        return []
    return [_part(text, items, number) for number in range(PARTS)]


def _may_be_in_each(item: Item, first_definition: Item) -> bool:
    words = [token.text for token in item.tokens]
    if item.kind == "directive":
        return words[0].startswith("#include") and item.tokens[0].start < first_definition.tokens[0].start
    if item.kind == "scope":
        return words == ["}"] or (words[0] == "namespace" and len(words) > 2)
    if item.kind == "other":
        return words[0] == "using" or words == [";"]
    return "static" not in words[: item.name_at]


def _part(text: str, items: list[Item], number: int) -> str:
    """Return one part's text. A function's name decides its part, so a new function changes no other part."""
    own = {
        item.name for item in items if item.kind == "definition" and zlib.crc32(item.name.encode()) % PARTS == number
    }
    called = {token.text for item in items if item.kind == "definition" and item.name in own for token in item.tokens}
    lines = []
    for item in items:
        start = item.tokens[0].start
        if item.kind != "definition" or item.name in own:
            lines.append(text[start : item.tokens[-1].end])
        elif item.name in called:
            lines.append(text[start : item.tokens[item.head_ends - 1].end] + ";")
    return "\n".join(lines) + "\n"


def parts_of(unit: Unit, folder: Path) -> list[Unit]:
    """Write a unit's parts into `folder`. A changed part gets another path, and so another key."""
    if unit.source.stat().st_size < MIN_BYTES:
        return []
    command, parts = CompilerArguments(unit.invocation.argv), []
    folder /= short_hash(os.fsencode(os.path.relpath(unit.source, folder)))[:12]
    for text in split(os.fsdecode(unit.source.read_bytes()).removeprefix("\ufeff")):
        content = os.fsencode(f"#line 1 {json.dumps(str(unit.source), ensure_ascii=False)}\n{text}")
        label = short_hash(content)[:12]
        source, made = folder / f"{unit.source.stem}-{label}.cpp", unit.object.with_suffix(f".{label}.o")
        write_atomically(source, content)
        words = [*command.flags, "-iquote", str(unit.source.parent), "-o", str(made), "-c", str(source)]
        parts.append(Unit(source, made, unit.invocation._replace(argv=words)))
    for earlier in set(folder.glob("*.cpp")) - {part.source for part in parts}:
        earlier.unlink()
    return list({part.source: part for part in parts}.values())
