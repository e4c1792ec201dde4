"""`npubuild support`: one file for a bug report."""

import json
import time
import zipfile
from dataclasses import asdict
from pathlib import Path

from npubuild.cli.call import Call
from npubuild.cli.doctor import examine
from npubuild.cli.logs import failed_steps
from npubuild.cli.project import Project
from npubuild.diagnose import doctor
from npubuild.diagnose.explain import explain
from npubuild.engine.events import log_path, runs
from npubuild.files import replacing
from npubuild.redact import redact_bytes
from npubuild.report.console import near
from npubuild.report.manifest import version

# Of a longer log, this much of each end is kept.
LOG_BYTES = 4 << 20


def main(call: Call) -> None:
    project = Project(call)
    settings, workspace = project.settings, project.workspace
    latest = runs(workspace)[:1]
    logs = [log for run in latest for step in failed_steps(run) if (log := log_path(run, step)).exists()]
    diagnoses = {}
    for log in logs:
        with open(log, "rb") as file:
            diagnoses[log.name] = asdict(explain(file, project.rules, "en"))
    described = {
        "box.json": {"npubuild": version(), **doctor.snapshot(project.situation(), examine(project))},
        "settings.json": {
            name: [settings.shown(name), settings.origins.get(name, "default")] for name in settings.declared
        },
        "diagnosis.json": diagnoses,
    }
    files = [*logs, workspace.lock_file, *(run / name for run in latest for name in ("events.jsonl", "report.html"))]
    target = workspace.logs / f"support-{time.strftime('%Y%m%d-%H%M%S')}.zip"
    with replacing(target) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in described.items():
            archive.writestr(name, redact_bytes(json.dumps(content, indent=2).encode()))
        for path in filter(Path.exists, files):
            archive.writestr(path.name, redact_bytes(_ends(path)))
    print(f"Wrote {near(target)}\nCredentials are removed; paths and host names are not. Read it before you send it.")


def _ends(path: Path) -> bytes:
    with open(path, "rb") as file:
        if path.stat().st_size <= 2 * LOG_BYTES:
            return file.read()
        head = file.read(LOG_BYTES).rpartition(b"\n")[0]
        file.seek(-LOG_BYTES, 2)
        return head + b"\n[...]\n" + file.read().partition(b"\n")[2]
