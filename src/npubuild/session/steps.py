"""Questions about single steps: their state in a word, their environment, and whether `update` moves them."""

from collections.abc import Container, Sequence
from pathlib import Path
from typing import TypedDict

from npubuild import store
from npubuild.engine.activation import after_sourcing
from npubuild.engine.assess import Assessor
from npubuild.engine.events import read_events
from npubuild.engine.records import artifact_name, file_stem
from npubuild.engine.workspace_lock import Holder
from npubuild.errors import Problem
from npubuild.kinds import kind_named
from npubuild.plan import environment
from npubuild.plan.graph import Plan
from npubuild.plan.resolve import resolve
from npubuild.report.progress import Activity, just_begun, read_activities


class _SharedEnvironment(TypedDict):
    env: dict[str, str]


class Outlook(TypedDict):
    name: str
    # running, would run, may run, skipped or done
    state: str
    reasons: list[str]


def running_steps(holder: Holder | None) -> dict[str, Activity]:
    if not holder or not holder.run:
        return {}
    latest = {activity["step"]: activity for activity in read_activities(holder.run)}
    found = {}
    for event in read_events(holder.run):  # they are never behind, as the progress may be
        if event["event"] == "start":
            found[event["step"]] = latest.get(event["step"]) or just_begun(event)
        elif event["event"] == "end":
            found.pop(event["step"], None)
    return found


def outlook_of(assessor: Assessor, name: str, running: Container[str]) -> Outlook:
    if name in running:
        return Outlook(name=name, state="running", reasons=[])
    assessment = assessor.assess(name)
    if not assessment.settled:
        state = "would run" if assessment.state == "run" else "may run"
        return Outlook(name=name, state=state, reasons=list(assessment.reasons))
    if assessment.record and assessment.record["skipped"]:
        return Outlook(name=name, state="skipped", reasons=[assessment.record["skipped"]])
    return Outlook(name=name, state="done", reasons=[])


def state_of(assessor: Assessor, name: str, running: Container[str] = ()) -> str:
    step, records = assessor.plan.steps[name], assessor.records
    if name in running:
        return "running"
    if not assessor.is_on(step):
        return "off"
    has_artifact = assessor.artifact_steps(name) and records.get(artifact_name(step.recipe))
    if not has_artifact and not records.get(name):
        return "to do"
    try:
        assessment = assessor.assess(name)
    except Problem:
        return "error"  # `status` says which
    if assessment.record and assessment.settled:
        return "skipped" if assessment.record["skipped"] else "done"
    return "waits" if assessment.state == "waits" else "stale"


def folder_and_environment(assessor: Assessor, name: str, jobs: int) -> tuple[Path, dict[str, str]]:
    """As the step last had them. Raises `Pending` if it reads a value that no step has published yet."""
    workspace = assessor.workspace
    for earlier in assessor.plan.order([name]):  # in order, so that a long chain needs no deep recursion
        assessor.assess(earlier)
    resolved = resolve(assessor.scope_of_last_run(jobs), assessor.plan.nodes[name])
    environment.prepare_home(workspace)
    resolved.cwd.mkdir(parents=True, exist_ok=True)
    # What a script added for the commands that it ran, with `step.share_environment`.
    shared = store.load_as(workspace.state / "tmp" / f"{file_stem(name)}.output.env", _SharedEnvironment)
    env = after_sourcing(resolved.activate, environment.complete(resolved.env))
    return resolved.cwd, env | (shared["env"] if shared else {})


def steps_to_update(plan: Plan, names: Sequence[str]) -> list[str]:
    moving = [name for name in names if kind_named(plan.steps[name].kind).follows_upstream]
    if not moving:
        fix = "Name a task or step that clones a repository or fetches wheels."
        raise Problem("there is nothing to update", fix=fix)
    return moving


def main_checkout(assessor: Assessor, task: str) -> Path | None:
    """The first checkout that a task reads."""
    for step in filter(assessor.is_on, assessor.plan.steps_for([task])):
        view = assessor.view(step)
        if checkout := view.kind.checkout(view):
            return checkout
    return None
