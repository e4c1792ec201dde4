"""`npubuild explain [FILE]`."""

import json
import os
import stat
import sys
from pathlib import Path

from npubuild.cli.arguments import Call
from npubuild.diagnose.explain import explain
from npubuild.diagnose.rules import load_rules
from npubuild.errors import Problem
from npubuild.report import text
from npubuild.report.text import say
from npubuild.session.logs import failed_logs
from npubuild.wording import learn_translations
from npubuild.workspace import Workspace


def main(call: Call) -> None:
    project = call.open_project()
    rules = load_rules(folder / "rules" for folder in project.recipe_folders)
    learn_translations(pair for rule in rules for pair in rule.translations())
    source = call.one_name("") or _default_log(project.workspace)
    with sys.stdin.buffer if source == "-" else open(source, "rb") as log:
        found = explain(log, rules, "en")
    if call.options.json:
        text.show(json.dumps(found, indent=2, ensure_ascii=False))
        return
    if not found["diagnoses"]:
        say("No known cause fits this log.")
    found["last_lines"] = []  # the user has the log
    for line in text.explanation(found):
        text.show(line)


def _default_log(workspace: Workspace) -> str | Path:
    mode = os.fstat(sys.stdin.fileno()).st_mode
    if (stat.S_ISFIFO(mode) or stat.S_ISREG(mode)) and sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        return "-"
    logs = failed_logs(workspace)
    if not logs:
        raise Problem("the last run left no failed step", fix="Name a log, or pipe one in.")
    return logs[0]
