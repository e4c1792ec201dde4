"""Defines how a run is to go, as opposed to the settings, which decide what it builds. Prints its last lines."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from npubuild.core import msg
from npubuild.engine.events import Event
from npubuild.report.text import near, say

DEFAULT_STEPS_AT_ONCE = 8


class RunOptions(NamedTuple):
    # The command as the user typed it.
    command: str
    steps_at_once: int = DEFAULT_STEPS_AT_ONCE
    # Run every step, also one that is up to date.
    always: bool = False
    keep_going: bool = False
    show_output: bool = False
    # The steps that resolve their pins again.
    refresh: Collection[str] = ()


EXIT_STATUS = {"succeeded": 0, "failed": 1, "interrupted": 130}


def report_ending(last: Event, run: Path, options: RunOptions) -> int:
    """Print the last lines of a run from its `last` event, and return the exit status."""
    if last["event"] != "finish":
        say(msg("The run was killed. Finished work is kept. To go on from here:\n  {0}", options.command))
        return EXIT_STATUS["failed"]
    if last["verdict"] == "interrupted":
        say(msg("Stopped. To go on from here:\n  {0}", options.command))
    elif last["verdict"] == "failed":
        say(msg("Finished work is kept. To go on from here:\n  {0}", options.command))
    elif last["summary"]:
        say("", *last["summary"])
    say(msg("Report: {0}", near(run / "report.html")))
    return EXIT_STATUS[last["verdict"]]
