"""Formats figures, tables and failures, and is the only way in which text reaches the console."""

import os
import re
import shutil
import sys
import time
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TextIO

from npubuild.core import joined, msg
from npubuild.core.layout import callers_folder
from npubuild.core.messages import shown
from npubuild.core.redact import redact

if TYPE_CHECKING:  # a run with nothing to do starts faster without them
    from npubuild.engine.events import Explanation
    from npubuild.report.progress import Activity


def say(*lines: str, stream: TextIO | None = None) -> None:
    """Print in the reader's language. If nobody reads any more, the work goes on without output."""
    stream = stream or sys.stdout
    try:
        print(redact("\n".join(map(shown, lines))), file=stream, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def near(path: object) -> str:
    """Return the shortest form of a path that works from the person's current folder."""
    here = str(callers_folder())
    return str(path).removeprefix(here.rstrip("/") + "/")


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def size(count: float) -> str:
    return f"{count / (1 << 30):.1f} GiB" if count >= 1 << 30 else f"{count / (1 << 20):.1f} MiB"


def place(number: int, of: int) -> str:
    return f"[{number}/{of}] " if of else ""


def amount(running: "Activity") -> str:
    if running["unit"] == "files":
        return shown(msg("{0}/{1} files", running["done"], running["total"]))
    return f"{size(running['done'])}/{size(running['total'])}" if running["unit"] == "B" else ""


def times(running: "Activity") -> str:
    spent, left = duration(time.time() - running["since"]), running["seconds_left"]
    return shown(msg("{0}, about {1} left", spent, duration(left))) if left else spent


def working_on(running: "Activity") -> str:
    return f"({', '.join(running['working_on'])})" if running["working_on"] else ""


def activity(running: "Activity") -> str:
    percent = f"{int(round(100 * running['share'], 6))}%" if running["total"] else ""
    if running["unit"] == "files":  # files differ in cost, so this need not fit their count
        percent = shown(msg("({0} of the work)", percent))
    parts = [shown(running["stage"]), amount(running), percent, times(running), working_on(running)]
    return place(running["number"], running["of"]) + " ".join(filter(None, parts))


def width(text: str) -> int:
    """Measure a text in a terminal's columns. A Chinese character takes two."""
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in text)


def table(rows: Iterable[Sequence[str]], least: Sequence[int] = (), columns_of_a_pipe: int = 1000) -> str:
    """Align translated columns. The last one wraps to the terminal, but never inside a word or a path."""
    cells = [[shown(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)][:-1]
    widths[: len(least)] = map(max, widths, least)
    margin = sum(widths) + 2 * len(widths)
    room = max(shutil.get_terminal_size((columns_of_a_pipe, 0)).columns - margin - 1, 24)
    lines = []
    for *first, last in cells:
        head = "".join(cell + " " * (wide + 2 - width(cell)) for cell, wide in zip(first, widths, strict=True))
        lines.append((head + ("\n" + " " * margin).join(_wrapped(last, room))).rstrip())
    return "\n".join(lines)


def _wrapped(text: str, room: int) -> list[str]:
    if width(text) <= room and "\n" not in text:
        return [text]
    lines = [""]
    # Chinese has no spaces, and may break after any character that no punctuation follows.
    for word in re.findall(r"\s*(?:[\u4e00-\u9fff]|[^\s\u4e00-\u9fff]+)[，。；：、）]*", text.replace("\n", " ")):
        if lines[-1].strip() and width(lines[-1] + word) > room:
            lines.append(word.lstrip())
        else:
            lines[-1] += word
    return lines


def labelled(label: str, lines: Iterable[str]) -> list[str]:
    return [shown(msg("{0}:", label)), *(f"  {line}" for line in shown(joined("\n", lines)).splitlines())]


def explanation(found: "Explanation", problem: str = "") -> list[str]:
    """Format an explanation. `problem` is what the step itself reported. The log's lines stay as they are."""
    error, diagnoses = found.get("first_error", []), found.get("diagnoses", [])
    lines = []
    repeats_the_problem = bool(problem and error and error[0].startswith("npubuild: "))
    if error and not repeats_the_problem:
        lines += labelled(msg("First error"), error)
    if found.get("is_further_up"):
        lines.append(msg("That is only make's report of a failure. The error itself is further up in the output."))
    if not problem and found.get("last_lines") and (not error or found.get("is_further_up")):
        lines += labelled(msg("Last lines"), found["last_lines"])
    lines += shown(problem).splitlines()
    if diagnoses:
        likeliest = diagnoses[0]
        lines += labelled(msg("Cause [{0}]", likeliest["id"]), [likeliest["cause"]])
        so_far = "\n".join([*lines, problem])
        if unseen := [line for line in likeliest["evidence"] if line not in so_far]:
            lines += labelled(msg("Seen"), unseen)
    if symbols := found.get("symbols"):
        lines += labelled(msg("Undefined symbol"), symbols)
    if diagnoses:
        lines += labelled(msg("Fix"), [diagnoses[0]["fix"]])
    others = [other for other in diagnoses[1:] if other["id"] not in found.get("same_cause", ())]
    return lines + [shown(msg("Also [{0}]: {1}", other["id"], other["cause"])) for other in others[:2]]
