"""Reads the tables of `npu-smi info` by their own headings, since every chip and driver lays them out differently."""

import re
from typing import NamedTuple

_LABEL = re.compile(r"NPU ID|NPU(?! Util)|Name|Chip|Device|Phy-ID|Health|Bus-Id|Process id")
_HEALTHS = ("ok", "warning", "alarm", "critical", "unknown")
# For a table whose headings have been cut off.
_USUAL_HEADINGS = [["NPU Name", "Health", "Power"], ["Chip", "Bus-Id", "Memory"]]
Line = list[str]


class Chip(NamedTuple):
    card: int
    chip: int
    name: str
    health: str
    memory_used_mb: int
    memory_total_mb: int
    busy: bool


def read_chips(output: str) -> list[Chip]:
    lines = [_cells_of(line) for line in output.splitlines() if line.lstrip().startswith("|")]
    split = next((number for number, line in enumerate(lines) if "Process id" in line), len(lines))
    in_use = _chips_in_use(lines[split:])
    headings, entries = _entries_of(lines[:split])
    chips = []
    for entry in entries:
        values = _values(headings, entry)
        card, chip = _number(values.get("NPU")), _number(values.get("Chip")) or 0
        if card is not None:
            busy = (card, chip) in in_use or (card, None) in in_use
            chips.append(Chip(card, chip, values["Name"], values.get("Health", "unknown"), *_memory(entry), busy))
    return chips


def _cells_of(line: str) -> Line:
    """Split a line into cells. Text after the last bar is a cell that was cut short."""
    return [cell.strip() for cell in line.split("|")[1:-1]]


def _entries_of(lines: list[Line]) -> tuple[list[Line], list[list[Line]]]:
    """Return the heading lines, and the lines of each chip. A chip begins with the line that has its name."""
    headings: list[Line] = []
    entries: list[list[Line]] = []
    for line in lines:
        values = _values(headings or _USUAL_HEADINGS, [line])
        if not entries and len(line) > 1 and any(_LABEL.match(cell) for cell in line):
            headings.append(line)
        elif _number(values.get("NPU")) is not None and _names_a_chip(values):
            entries.append([line])
        elif entries:
            entries[-1].append(line)
    return headings or _USUAL_HEADINGS, entries


def _names_a_chip(values: dict[str, str]) -> bool:
    """Tell a chip's first line from its second. Both may have a number under Name, but only one has a health."""
    if "Name" not in values:
        return False
    return not values["Name"].isdecimal() or values.get("Health", "").lower() in _HEALTHS


def _values(headings: list[Line], entry: list[Line]) -> dict[str, str]:
    """Map each label to its value. Under a heading with several labels, the last one takes the remaining words."""
    values: dict[str, str] = {}
    for heading, line in zip(headings, entry, strict=False):
        for title, cell in zip(heading, line, strict=False):
            labels = [label.removesuffix(" ID") for label in _LABEL.findall(title)]
            values |= dict(zip(labels, cell.split(maxsplit=max(len(labels) - 1, 0)), strict=False))
    return values


def _memory(entry: list[Line]) -> tuple[int, int]:
    """Read a chip's memory from the last pair in its second line. The pair in the first line counts huge pages."""
    pairs = re.findall(r"(?<!\d)(\d{1,9}) */ *(\d{1,9})", " ".join(entry[1] if len(entry) > 1 else []))
    used, total = pairs[-1] if pairs else (0, 0)
    return int(used), int(total)


def _chips_in_use(lines: list[Line]) -> set[tuple[int | None, int | None]]:
    rows = [_values(lines[:1], [line]) for line in lines[1:]]
    return {(_number(row.get("NPU")), _number(row.get("Chip"))) for row in rows if _number(row.get("Process id"))}


def _number(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) < 10 else None
