"""`npubuild versions`."""

from npubuild.ascend.domain import Ascend
from npubuild.ascend.versions import HEADINGS, best_rows, describe_machine, release_rows
from npubuild.cli.arguments import Call
from npubuild.report import text
from npubuild.report.text import say


def main(call: Call) -> None:
    ascend = call.open_project().domain
    assert isinstance(ascend, Ascend)
    cann, pythons = ascend.hardware.cann_version, sorted({python.version for python in ascend.machine.pythons})
    rows = release_rows(ascend.matrix, cann, pythons)
    shown = rows if call.options.all else best_rows(rows)
    say(f"{describe_machine(cann, pythons)}\n")
    text.show(text.table([HEADINGS, *shown]))
    if len(shown) < len(rows):
        say(f"\n--all shows the other {len(rows) - len(shown)}.")
