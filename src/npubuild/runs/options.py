"""Defines how a run is to go, as opposed to the settings, which decide what it builds. Prints its last lines."""

import re
import shlex
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from npubuild.core import msg
from npubuild.engine.events import Event, read_events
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
    # A sentence for the top of the report.
    notice: str = ""


EXIT_STATUS = {"succeeded": 0, "failed": 1, "interrupted": 130}


def report_ending(last: Event, run: Path, options: RunOptions) -> int:
    """Print the last lines of a run from its `last` event, and return the exit status."""
    if last["event"] != "finish":
        say(msg("The run was killed. Finished work is kept. To go on from here:\n  {0}", options.command))
        return EXIT_STATUS["failed"]
    if last["verdict"] == "interrupted":
        say(msg("Stopped. To go on from here:\n  {0}", options.command))
    elif last["verdict"] == "failed":
        _say_how_to_go_on(options.command, run)
    elif last["summary"]:
        say("", *last["summary"])
    say(msg("Report: {0}", near(run / "report.html")))
    return EXIT_STATUS[last["verdict"]]


def _say_how_to_go_on(command: str, run: Path) -> None:
    """Give the command again, without the settings that the failure names."""
    failures = [event for event in read_events(run) if event.get("verdict") == "failed"]
    words = shlex.split(command)
    suspects = [word for word in words if any(_names_setting(failure, word) for failure in failures)]
    if suspects:
        command = shlex.join(word for word in words if word not in suspects)
    say(msg("Finished work is kept. To go on from here:\n  {0}", command))
    for word in suspects:
        advice = msg(
            "That leaves out {0}, which the error names. A remembered value stays until you give another or none: {1}=",
            word,
            word.partition("=")[0],
        )
        say(advice)


def _names_setting(failure: Event, word: str) -> bool:
    setting = re.fullmatch(r"(\w+)=(.+)", word)
    # Without these two, the command would be for another workspace, or for one build in place of a list.
    if not setting or setting[1] == "workspace" or "," in setting[2]:
        return False
    problem, fixes = failure.get("problem", ""), [each["fix"] for each in failure.get("diagnoses", [])[:1]]
    if re.search(rf"\b{setting[1]}=", " ".join([problem, *fixes])):
        return True
    return not setting[2].isdecimal() and bool(re.search(rf"(?<![\w./-]){re.escape(setting[2])}(?![\w/-])", problem))
