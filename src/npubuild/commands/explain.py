"""`npubuild explain [FILE]`."""

import json
import os
import stat
import sys
from pathlib import Path

from npubuild.commands.arguments import JSON, Call, command
from npubuild.commands.logs import failed_logs
from npubuild.core import Problem, msg
from npubuild.core.layout import Workspace
from npubuild.diagnose.explain import explain
from npubuild.report import text
from npubuild.report.text import say


@command("[FILE|-]", msg("Find the cause of a failure in a log."), JSON)
def explain_command(call: Call) -> None:
    project = call.open_project()
    rules = project.load_rules()
    source = call.one_name("") or _default_log(project.workspace)
    with sys.stdin.buffer if source == "-" else open(source, "rb") as log:
        found = explain(log, rules)
    if call.options.json:
        say(json.dumps(found, indent=2, ensure_ascii=False))
        return
    if not found["diagnoses"]:
        say(msg("No known cause fits this log."))
    found["last_lines"] = []  # the user has the log
    for line in text.explanation(found):
        say(line)


def _default_log(workspace: Workspace) -> str | Path:
    mode = os.fstat(sys.stdin.fileno()).st_mode
    if (stat.S_ISFIFO(mode) or stat.S_ISREG(mode)) and sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        return "-"
    logs = failed_logs(workspace)
    if not logs:
        raise Problem(msg("the last run left no failed step"), fix=msg("Name a log, or pipe one in."))
    return logs[0]
