"""The last lines of a run, and its exit status."""

from pathlib import Path

from npubuild.engine.events import Event
from npubuild.report.text import near
from npubuild.session.options import RunOptions

EXIT_STATUS = {"succeeded": 0, "failed": 1, "interrupted": 130}


def report_ending(last: Event, run: Path, options: RunOptions) -> int:
    """`last` is the run's last event."""
    if last["event"] != "finish":
        options.say(f"The run was killed. Finished work is kept. To go on from here:\n  {options.command}")
        return EXIT_STATUS["failed"]
    if last["verdict"] == "interrupted":
        options.say(f"Stopped. To go on from here:\n  {options.command}")
    elif last["verdict"] == "failed":
        options.say(f"Finished work is kept. To go on from here:\n  {options.command}")
    elif last["summary"]:
        options.say("\n".join(["", *last["summary"]]))
    options.say(f"Report: {near(run / 'report.html')}")
    return EXIT_STATUS[last["verdict"]]
