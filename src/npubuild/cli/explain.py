"""`npubuild explain [FILE]`."""

import json
import os
import stat
import sys
from dataclasses import asdict
from pathlib import Path

from npubuild.cli.call import Call
from npubuild.cli.logs import failed_steps
from npubuild.cli.project import Project
from npubuild.diagnose.explain import explain
from npubuild.diagnose.rules import language
from npubuild.engine.events import log_path, runs
from npubuild.errors import Problem
from npubuild.report import text

_NOTHING = {"en": "No known cause fits this log.", "zh": "没有已知的原因与这份日志相符。"}


def main(call: Call) -> None:
    project = Project(call)
    source = call.one_name("") or _default_log(project)
    with sys.stdin.buffer if source == "-" else open(source, "rb") as log:
        found = asdict(explain(log, project.rules, language()))
    if "--json" in call.flags:
        print(json.dumps(found, indent=2, ensure_ascii=False))
        return
    nothing = [_NOTHING[language()]] * (not found["diagnoses"])
    print(*nothing, *text.explanation({**found, "last_lines": []}, language()), sep="\n")


def _default_log(project: Project) -> str | Path:
    mode = os.fstat(sys.stdin.fileno()).st_mode
    if (stat.S_ISFIFO(mode) or stat.S_ISREG(mode)) and sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        return "-"
    logs = [log_path(run, step) for run in runs(project.workspace)[:1] for step in failed_steps(run)]
    if not (logs := [log for log in logs if log.exists()]):
        raise Problem("the last run left no failed step", fix="Name a log, or pipe one in.")
    return logs[0]
