"""A run that has work to do: the checks before it, the steps, and what it leaves."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from npubuild import store
from npubuild.diagnose import doctor
from npubuild.diagnose.domain import Domain
from npubuild.diagnose.explain import explain
from npubuild.diagnose.findings import Finding
from npubuild.diagnose.rules import Rule, language, load_rules
from npubuild.engine.assess import Assessor
from npubuild.engine.events import Event, Explanation, RunLog, step_verdicts
from npubuild.engine.execute import Executor
from npubuild.engine.jobs import JobPool
from npubuild.engine.schedule import run_steps
from npubuild.engine.supervisor import Supervisor
from npubuild.errors import Problem
from npubuild.host.machine import Machine
from npubuild.plan.scope import Pending
from npubuild.recipe.model import Step
from npubuild.report import text
from npubuild.report.console import Console
from npubuild.report.html import template, write_report
from npubuild.session import finish
from npubuild.session.holding import Say
from npubuild.session.options import RunOptions
from npubuild.session.project import Project

EXIT_STATUS = {"succeeded": 0, "failed": 1, "interrupted": 130}
# The first step starts sooner if the work for the report does not compete with it.
_HEAD_START_SECONDS = 0.5


def do_work(
    project: Project, assessor: Assessor, targets: Sequence[str], options: RunOptions, lock_descriptor: int
) -> int:
    steps = project.plan.steps_for(targets)
    rules = load_rules(folder / "rules" for folder in project.recipe_folders)
    findings = _check_first(project.domain, assessor, steps, options.say)
    project.accept(assessor, options.say)

    stop, ended = threading.Event(), threading.Event()
    with closing(Console(language())) as console, ThreadPoolExecutor(1) as meanwhile:
        log = RunLog(project.workspace, [console], _opening_event(assessor, steps, options.command))
        # One thread prepares for the report, after a pause: it describes the machine, and loads the page's template.
        meanwhile.submit(ended.wait, _HEAD_START_SECONDS)
        machine = meanwhile.submit(_describe_machine, project.domain, findings, log.folder)
        meanwhile.submit(template)
        supervisor = Supervisor(assessor.context, log, lock_descriptor, stop, options.show_output)
        pool = _job_pool(project.settings["jobs"], project.machine)
        executor = Executor(assessor, supervisor, pool, partial(_explain, rules), options.refresh)
        succeeded = run_steps(executor, [step.id for step in steps], options.steps_at_once, options.keep_going)
        ended.set()

    lines = []
    if succeeded:
        verdict = "succeeded"
        assessor.save_upgraded_records()
        lines += finish.complete_lock(assessor, steps, project.domain.facts_for_lock())
        lines += finish.summary(assessor, steps, targets)
    else:
        verdict = "interrupted" if stop.is_set() else "failed"
    failed = [name for name, result in step_verdicts(log.folder).items() if result == "failed"]
    finish.write_manifests(assessor, steps, machine.result(), failed)
    log.emit(Event(event="finish", verdict=verdict, summary=[line for line in lines if line]))
    report = write_report(log.folder)
    with suppress(OSError):  # the terminal may be gone
        options.say("\n".join([*_closing_lines(verdict, lines, options.command), f"Report: {text.near(report)}"]))
    return EXIT_STATUS[verdict]


def _check_first(domain: Domain, assessor: Assessor, steps: Sequence[Step], say: Say) -> list[Finding]:
    """Refuses in seconds what would otherwise fail an hour later."""
    steps = [step for step in steps if assessor.is_on(step) and not assessor.assess(step.id).settled]
    for view in map(assessor.view, steps):
        with suppress(Pending):
            view.kind.check_early(view)
    is_for_another_machine = assessor.context.facts["host.fetch_only"]()
    recipes = [] if is_for_another_machine else assessor.plan.recipes_of(steps)
    findings = doctor.examine(domain, recipes, assessor.scope())
    ignored = domain.settings["ignore_checks"]
    if blocking := [finding for finding in findings if finding.level == "problem" and finding.check not in ignored]:
        lines = ["this cannot succeed here."]
        for finding in blocking:
            lines += text.labelled(finding.subject, [finding.text, finding.fix])
        override = ",".join(dict.fromkeys(finding.check for finding in blocking))
        raise Problem("\n".join(lines), fix=f"To try anyway: ignore_checks={override}")
    if doubts := [finding for finding in findings if finding.level != "ok"]:
        say(text.table(("warning", each.subject.ljust(18), f"{each.text}. {each.fix}") for each in doubts))
    return findings


def _opening_event(assessor: Assessor, steps: Sequence[Step], command: str) -> Event:
    settings = assessor.context.settings
    return Event(
        command=command,
        settings={name: settings.shown(name) for name in settings.origins},
        waits_for={step.id: list(assessor.plan.nodes[step.id].waits_for) for step in steps},
    )


def _job_pool(jobs: int | str, machine: Machine) -> JobPool:
    if jobs:  # the user's own number is not lowered for memory
        return JobPool(int(jobs), float("inf"))
    return JobPool(machine.cpus, machine.gib)


def _describe_machine(domain: Domain, findings: list[Finding], run: Path) -> dict[str, object]:
    described = doctor.describe(domain, findings)
    store.save(run / "box.json", described)
    return described


def _explain(rules: Sequence[Rule], log: Path, offset: int) -> Explanation:
    with open(log, "rb") as file:
        file.seek(offset)
        return explain(file, rules, language())


def _closing_lines(verdict: str, summary: list[str], command: str) -> list[str]:
    if verdict == "interrupted":
        return [f"Stopped. To go on from here:\n  {command}"]
    if verdict == "failed":
        return [f"Finished work is kept. To go on from here:\n  {command}"]
    return ["", *summary] if summary else []
