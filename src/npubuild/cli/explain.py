"""`npubuild explain [FILE]`."""

import json
import os
import stat
import sys
from pathlib import Path

from npubuild.cli.arguments import Call
from npubuild.diagnose.explain import explain
from npubuild.diagnose.rules import language, load_rules
from npubuild.errors import Problem
from npubuild.report import text
from npubuild.session.logs import failed_logs
from npubuild.workspace import Workspace

_NOTHING = {"en": "No known cause fits this log.", "zh": "没有已知的原因与这份日志相符。"}


def main(call: Call) -> None:
    project = call.open_project()
    rules = load_rules(folder / "rules" for folder in project.recipe_folders)
    source = call.one_name("") or _default_log(project.workspace)
    with sys.stdin.buffer if source == "-" else open(source, "rb") as log:
        found = explain(log, rules, language())
    if call.options.json:
        print(json.dumps(found, indent=2, ensure_ascii=False))
        return
    if not found["diagnoses"]:
        print(_NOTHING[language()])
    found["last_lines"] = []  # the user has the log
    for line in text.explanation(found, language()):
        print(line)


def _default_log(workspace: Workspace) -> str | Path:
    mode = os.fstat(sys.stdin.fileno()).st_mode
    if (stat.S_ISFIFO(mode) or stat.S_ISREG(mode)) and sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        return "-"
    logs = failed_logs(workspace)
    if not logs:
        raise Problem("the last run left no failed step", fix="Name a log, or pipe one in.")
    return logs[0]
