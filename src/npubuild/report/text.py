"""Figures, tables and failures as text."""

import shutil
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_LABELS = {
    "en": ("Cause", "Seen", "Fix", "Also", "First error", "Last lines"),
    "zh": ("原因", "依据", "解决", "另见", "第一个错误", "最后几行"),
}


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def size(count: float) -> str:
    return f"{count / (1 << 30):.1f} GiB" if count >= 1 << 30 else f"{count / (1 << 20):.1f} MiB"


def table(rows: Iterable[Sequence[str]]) -> str:
    """Aligned columns. The last one wraps to the terminal, but never inside a word or a path."""
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][:-1]
    margin = sum(widths) + 2 * len(widths)
    room = max(shutil.get_terminal_size((1000, 0)).columns - margin - 1, 24)
    lines = []
    for *cells, last in rows:
        head = "".join(cell.ljust(width + 2) for cell, width in zip(cells, widths, strict=True))
        parts = textwrap.wrap(last, room, break_long_words=False, break_on_hyphens=False)
        lines.append((head + ("\n" + " " * margin).join(parts)).rstrip())
    return "\n".join(lines)


def labelled(label: str, lines: Iterable[str]) -> list[str]:
    return [f"{label}:", *(f"  {part}" for line in lines for part in line.splitlines())]


def explanation(found: Mapping[str, Any], language: str = "en") -> list[str]:
    """`found` has the fields of an Explanation, and may have the problem that the step itself reported."""
    cause, seen, fix, also, first, last = _LABELS[language]
    problem, lines = found.get("problem", ""), []
    if (error := found.get("first_error")) and not (problem and error[0].startswith("npubuild: ")):
        lines += labelled(first, error)
    elif not problem and found.get("last_lines"):
        lines += labelled(last, found["last_lines"])
    lines += problem.splitlines()
    for diagnosis in found.get("diagnoses", ())[:1]:
        lines += labelled(f"{cause} [{diagnosis['id']}]", [diagnosis["cause"]])
        if unseen := [line for line in diagnosis["evidence"] if not any(line in shown for shown in lines)]:
            lines += labelled(seen, unseen)
        lines += labelled(fix, [diagnosis["fix"]])
    return lines + [f"{also} [{other['id']}]: {other['cause']}" for other in found.get("diagnoses", ())[1:3]]
