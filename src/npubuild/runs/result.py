"""Describes how a run has ended, for `--json`."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from npubuild.core import Problem
from npubuild.core.files import sha256_of
from npubuild.engine.assess import Assessor
from npubuild.engine.events import Diagnosis, read_events, runs
from npubuild.kinds import kind_named
from npubuild.kinds.base_patching import PatchingKind
from npubuild.report.manifest import check_result
from npubuild.report.products import CheckResult
from npubuild.runs import required_checks
from npubuild.runs.finish import products
from npubuild.runs.options import EXIT_STATUS
from npubuild.workspace.project import Project


class ProductJson(TypedDict):
    path: str
    sha256: str


class Failure(TypedDict):
    # Both are empty if the run was refused before its first step.
    step: str
    log: str
    problem: str
    diagnoses: list[Diagnosis]
    first_error: list[str]


class Result(TypedDict):
    ok: bool
    # The last product of the tasks, if it is up to date.
    wheel: ProductJson | None
    checks: list[CheckResult]
    # The names of the patches that the sources have.
    patches: list[str]
    # Those of this run, and those that the steps which are up to date gave when they ran.
    warnings: list[str]
    failed: Failure | None


def wheel_at(path: Path) -> ProductJson:
    return ProductJson(path=str(path), sha256=sha256_of(path))


def _plain_failure(problem: str, step: str = "") -> Failure:
    return Failure(step=step, log="", problem=problem, diagnoses=[], first_error=[])


def refusal(problem: object) -> Result:
    return Result(ok=False, wheel=None, checks=[], patches=[], warnings=[], failed=_plain_failure(str(problem)))


def result_of(project: Project, targets: Sequence[str], status: int) -> Result:
    assessor, steps = project.assessor(), project.plan.steps_for(targets)
    failures = _failures(project, assessor, targets, status) if status else []
    checks, patches, warnings = [], [], []
    for step in filter(assessor.is_on, steps):
        record = None
        with suppress(Problem):  # the run has reported it
            record = assessor.finished_record(step.id)
        if step.check:
            checks.append(check_result(step, record, any(each["step"] == step.id for each in failures)))
        if record:
            warnings += [of_step(step.id, text) for text in record.get("warnings", ())]
            if isinstance(kind_named(step.kind), PatchingKind):
                patches += record["published"].get("applied", ())
    made = list(products(assessor, steps))
    wheel = wheel_at(made[-1]) if made else None
    return Result(
        ok=not status,
        wheel=wheel,
        checks=checks,
        patches=list(dict.fromkeys(patches)),
        warnings=list(dict.fromkeys([*warnings, *project.warnings])),
        failed=failures[0] if failures else None,
    )


def of_step(step: str, warning: str) -> str:
    """Put a step's name in front of its warning."""
    return f"{step}: {warning}" if step else warning


def _failures(project: Project, assessor: Assessor, targets: Sequence[str], status: int) -> list[Failure]:
    if status == EXIT_STATUS["interrupted"]:
        return [_plain_failure("the run was stopped")]
    with suppress(Problem):
        if all(assessor.assess(step.id).settled for step in project.plan.steps_for(targets)):
            unmet = required_checks.unmet(project, required_checks.required_steps(project, targets))
            return [_plain_failure(why, step) for step, why in unmet.items()]
    events = [event for run in runs(project.workspace)[:1] for event in read_events(run)]
    return [
        Failure(
            step=event["step"],
            log=event.get("log", ""),
            problem=event.get("problem", ""),
            diagnoses=event.get("diagnoses", []),
            first_error=event.get("first_error", []),
        )
        for event in events
        if event["event"] == "end" and event["verdict"] == "failed"
    ]
