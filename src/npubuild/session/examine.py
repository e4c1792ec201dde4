"""Checks the machine for some tasks, and packs what a bug report needs."""

import json
import time
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from npubuild.diagnose import doctor
from npubuild.diagnose.domain import Domain
from npubuild.diagnose.explain import explain
from npubuild.diagnose.findings import Finding
from npubuild.diagnose.rules import Rule
from npubuild.engine.assess import Assessor
from npubuild.engine.events import EVENTS_FILE, runs
from npubuild.files import replacing
from npubuild.recipe.settings import Settings
from npubuild.redact import redact_bytes
from npubuild.session.logs import failed_logs
from npubuild.version import VERSION
from npubuild.workspace import Workspace

# Of a longer log, this much of each end is kept.
LOG_BYTES = 4 << 20


def examine(domain: Domain, assessor: Assessor, targets: Sequence[str], try_network: bool = False) -> list[Finding]:
    steps = [step for step in assessor.plan.steps_for(targets) if assessor.is_on(step)]
    findings = doctor.examine(domain, assessor.plan.recipes_of(steps), assessor.scope())
    if try_network:
        from npubuild.diagnose.network import check_sources

        findings += check_sources(map(assessor.view, steps))
    return findings


def write_support_archive(
    workspace: Workspace, settings: Settings, machine: Mapping[str, object], rules: Sequence[Rule]
) -> Path:
    logs, diagnoses = failed_logs(workspace), {}
    for log in logs:
        with open(log, "rb") as file:
            diagnoses[log.name] = explain(file, rules, "en")
    shown = {name: [settings.shown(name), settings.origins.get(name, "default")] for name in settings.declared}
    described = {"box.json": {"npubuild": VERSION, **machine}, "settings.json": shown, "diagnosis.json": diagnoses}
    files = [*logs, workspace.lock_file]
    if every_run := runs(workspace):
        files += [every_run[0] / EVENTS_FILE, every_run[0] / "report.html"]
    target = workspace.logs / f"support-{time.strftime('%Y%m%d-%H%M%S')}.zip"
    with replacing(target) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in described.items():
            archive.writestr(name, redact_bytes(json.dumps(content, indent=2).encode()))
        for path in filter(Path.exists, files):
            archive.writestr(path.name, redact_bytes(_both_ends(path)))
    return target


def _both_ends(path: Path) -> bytes:
    with open(path, "rb") as file:
        if path.stat().st_size <= 2 * LOG_BYTES:
            return file.read()
        head = file.read(LOG_BYTES).rpartition(b"\n")[0]
        file.seek(-LOG_BYTES, 2)
        return head + b"\n[...]\n" + file.read().partition(b"\n")[2]
