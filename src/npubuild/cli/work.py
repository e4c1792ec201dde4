"""A run that has work to do: the checks before it, the steps, and the records after it."""

import threading
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from npubuild import store
from npubuild.cli.outcome import conclude, products
from npubuild.cli.project import Project
from npubuild.diagnose import doctor, rules
from npubuild.diagnose.checks import Finding
from npubuild.diagnose.explain import explain
from npubuild.engine.assess import Assessor
from npubuild.engine.events import RunLog
from npubuild.engine.execute import Executor
from npubuild.engine.jobs import JobPool
from npubuild.engine.schedule import run_steps
from npubuild.engine.workers import Workers
from npubuild.errors import Problem
from npubuild.plan.resolve import files_read, path_of
from npubuild.plan.scope import Pending
from npubuild.plan.workspace import Workspace
from npubuild.report import text
from npubuild.report.console import Console, near
from npubuild.report.html import template, write_report
from npubuild.report.manifest import write_manifest
from npubuild.sources.patch_files import check_patch

# The first step starts sooner if the work for the report does not compete with it.
_HEAD_START_SECONDS = 0.5


def do_work(project: Project, before: Assessor, targets: Sequence[str], held: int, refresh: Collection[str]) -> int:
    plan, settings, names = project.plan, project.settings, project.plan.order(targets)
    findings = _check_first(project, before, [name for name in names if not before.verdict(name).settled])
    project.accept()
    assessor, stop = project.assessor() if refresh else before, threading.Event()
    for name in refresh:
        assessor.reopen(name)
    pool = JobPool(settings["jobs"], float("inf")) if settings["jobs"] else JobPool(project.box.cpus, project.box.gib)
    with closing(Console(rules.language())) as console, ThreadPoolExecutor(1) as meanwhile:
        log = RunLog(
            project.workspace,
            [console],
            command=project.call.shown(),
            settings={name: settings.shown(name) for name in settings.origins},
            waits_for={name: plan.nodes[name].waits_for for name in names},
        )
        ended = threading.Event()
        meanwhile.submit(ended.wait, _HEAD_START_SECONDS)
        box = meanwhile.submit(_keep_snapshot, project, findings, log.folder)
        meanwhile.submit(template)
        workers = Workers(assessor.context, log, held, stop)
        executor = Executor(assessor, workers, pool, partial(_explain, project), refresh)
        succeeded = run_steps(executor, names)
        ended.set()
    summary = conclude(project, assessor, targets) if succeeded else []
    for product in products(project, assessor, names) if succeeded else ():
        write_manifest(product, assessor, names, box.result())
    verdict = "succeeded" if succeeded else "interrupted" if stop.is_set() else "failed"
    log.emit("finish", verdict=verdict, summary=[line for line in summary if line])
    report = write_report(log.folder)
    if not succeeded:
        again = f"{'Stopped' if stop.is_set() else 'Finished work is kept'}. To go on from here"
        summary = [f"{again}:\n  {project.call.shown()}"]
    with suppress(OSError):  # the terminal may be gone
        print(*summary, f"Report: {near(report)}", sep="\n")
    return 0 if succeeded else 130 if stop.is_set() else 1


def _keep_snapshot(project: Project, findings: list[Finding], run: Path) -> dict[str, Any]:
    box = doctor.snapshot(project.situation(), doctor.basics(project.situation()) + findings)
    store.save(run / "box.json", box)
    return box


def _check_first(project: Project, assessor: Assessor, pending: Sequence[str]) -> list[Finding]:
    """Refuses in seconds what would otherwise fail an hour in."""
    steps = [project.plan.steps[name] for name in pending]
    for step in (step for step in steps if assessor.is_on(step)):
        with suppress(Pending):
            if step.tree:
                _require_apart(path_of(assessor.scope(), step, step.tree["path"]), project.workspace)
            for path in files_read(assessor.scope(), step):
                if step.kind == "patch":
                    check_patch(path)
    _ = project.rules  # a bad rule must not wait for a failure to show
    recipes = [project.plan.recipes[name] for name in dict.fromkeys(s.recipe for s in steps if assessor.is_on(s))]
    recipes = [] if project.facts["host.fetch_only"]() else recipes  # the box that builds is another
    findings = doctor.examine(project.situation(), recipes, assessor.scope())
    blocking = [f for f in findings if f.level == "problem" and f.check not in project.settings["ignore_checks"]]
    if blocking:
        lines = [line for finding in blocking for line in text.labelled(finding.subject, [finding.text, finding.fix])]
        override = ",".join(dict.fromkeys(finding.check for finding in blocking))
        raise Problem("\n".join(["this cannot succeed here.", *lines]), fix=f"To try anyway: ignore_checks={override}")
    if doubts := [("warning", f.subject.ljust(18), f"{f.text}. {f.fix}") for f in findings if f.level != "ok"]:
        print(text.table(doubts))
    return findings


def _require_apart(tree: Path, workspace: Workspace) -> None:
    for name, folder in {"workspace": workspace.root, "cache": workspace.cache}.items():
        if folder.is_relative_to(tree.resolve()):
            fix = f"Its files would count as sources. Pass {name}=DIR with a folder outside."
            raise Problem(f"the {name} is inside the sources", where=tree, fix=fix)


def _explain(project: Project, log: Path, offset: int) -> dict[str, Any]:
    with open(log, "rb") as file:
        file.seek(offset)
        found = explain(file, project.rules, rules.language())
    return {**asdict(found), "heal": found.diagnoses[0].heal if found.diagnoses else ""}
