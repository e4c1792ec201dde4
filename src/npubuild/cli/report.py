"""`npubuild report [RUN]`."""

from npubuild.cli.call import Call
from npubuild.cli.project import Project
from npubuild.errors import Problem
from npubuild.report.console import near
from npubuild.report.html import write_report


def main(call: Call) -> None:
    logs = Project(call).workspace.logs
    run = logs / call.one_name("latest").rstrip("/").rpartition("/")[2]
    if not (run / "events.jsonl").exists():
        raise Problem("there is no such run", where=run, fix=f"Run a task first, or name a folder in {near(logs)}.")
    print(near(write_report(run)))
