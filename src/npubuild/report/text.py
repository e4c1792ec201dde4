"""Figures, tables and failures as text."""

import os
import shutil
import textwrap
from collections.abc import Iterable, Sequence

from npubuild.engine.events import Explanation

_LABELS = {
    "en": ("Cause", "Seen", "Fix", "Also", "First error", "Last lines"),
    "zh": ("原因", "依据", "解决", "另见", "第一个错误", "最后几行"),
}


def near(path: object) -> str:
    """A path as short as it can be typed from here."""
    return str(path).removeprefix(os.getcwd().rstrip("/") + "/")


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
    return [f"{label}:", *(f"  {line}" for line in "\n".join(lines).splitlines())]


def explanation(found: Explanation, language: str = "en", problem: str = "") -> list[str]:
    """`problem` is what the step itself reported."""
    cause, seen, fix, also, first, last = _LABELS[language]
    error, diagnoses = found.get("first_error", []), found.get("diagnoses", [])
    lines = []
    repeats_the_problem = bool(problem and error and error[0].startswith("npubuild: "))
    if error and not repeats_the_problem:
        lines += labelled(first, error)
    elif not problem and found.get("last_lines"):
        lines += labelled(last, found["last_lines"])
    lines += problem.splitlines()
    if diagnoses:
        likeliest = diagnoses[0]
        lines += labelled(f"{cause} [{likeliest['id']}]", [likeliest["cause"]])
        shown = "\n".join(lines)
        if unseen := [line for line in likeliest["evidence"] if line not in shown]:
            lines += labelled(seen, unseen)
        lines += labelled(fix, [likeliest["fix"]])
    return lines + [f"{also} [{other['id']}]: {other['cause']}" for other in diagnoses[1:3]]
