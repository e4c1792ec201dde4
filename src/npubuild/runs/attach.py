"""Watches a run that another process has begun, or stops it."""

import signal
import time
from contextlib import closing
from pathlib import Path

from npubuild.core import msg
from npubuild.core.layout import Workspace
from npubuild.engine.events import Event, read_events
from npubuild.engine.workspace_lock import WorkspaceBusy, ask_to_stop, current_run
from npubuild.report.console import Console
from npubuild.report.progress import read_activities
from npubuild.report.text import say
from npubuild.runs.options import RunOptions, report_ending

_POLL_SECONDS = 0.2


def attach(workspace: Workspace, purpose: str, options: RunOptions, busy: WorkspaceBusy) -> int | None:
    """Show the current run, and return its status, or None if it ran no step. Raise `busy` if it is another task's."""
    time.sleep(_POLL_SECONDS / 4)  # it may have only just taken the lock
    while holder := current_run(workspace):
        if holder.purpose != purpose:
            raise busy
        if holder.run:
            say(msg("This is running already, and is shown from its start: {0}", holder.who))
            return report_ending(_watch(workspace, holder.run), holder.run, options)
        time.sleep(_POLL_SECONDS)
    return None


def _watch(workspace: Workspace, run: Path) -> Event:
    """Follow a run, and return its last event. Ctrl-C stops it, as it would in the terminal that began it."""
    shown = 0
    on_ctrl_c = signal.signal(signal.SIGINT, lambda *_: ask_to_stop(workspace))
    try:
        with closing(Console(lambda: read_activities(run))) as console:
            while True:
                holder, events = current_run(workspace), read_events(run)
                for event in events[shown:]:
                    console(event)
                shown = len(events)
                if not holder or holder.run != run:
                    return events[-1]
                time.sleep(_POLL_SECONDS)
    finally:
        signal.signal(signal.SIGINT, on_ctrl_c)


def stop(workspace: Workspace) -> str:
    """Stop the current run, wait for its end, and say whose it was."""
    holder = current_run(workspace)
    if not holder:
        return ""
    ask_to_stop(workspace)
    while (now := current_run(workspace)) and now.who == holder.who:
        time.sleep(_POLL_SECONDS)
    return holder.who
