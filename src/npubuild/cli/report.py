"""`npubuild report [RUN]`."""

from pathlib import Path

from npubuild.cli.arguments import Call
from npubuild.engine.events import EVENTS_FILE
from npubuild.errors import Problem
from npubuild.report.html import write_report
from npubuild.report.text import near


def main(call: Call) -> None:
    logs = call.open_project().workspace.logs
    run = logs / Path(call.one_name("latest")).name
    if not (run / EVENTS_FILE).exists():
        raise Problem("there is no such run", where=run, fix=f"Run a task first, or name a folder in {near(logs)}.")
    print(near(write_report(run)))
