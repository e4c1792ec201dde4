"""`npubuild clean STEP`: forgets, and deletes what the steps made inside npubuild's own folders."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from npubuild.cli.call import Call
from npubuild.cli.project import Project
from npubuild.engine import folders
from npubuild.engine.assess import Assessor
from npubuild.engine.forget import forget
from npubuild.engine.hold import hold
from npubuild.engine.records import artifact_name
from npubuild.errors import Problem
from npubuild.plan.resolve import path_of
from npubuild.plan.scope import Pending
from npubuild.recipe.model import Step
from npubuild.report.console import near
from npubuild.sources import edits
from npubuild.sources.state import state_folder


def main(call: Call) -> None:
    if bool(call.names) == ("--all" in call.flags):
        raise call.usage()
    project = Project(call)
    plan, workspace, assessor = project.plan, project.workspace, project.assessor()
    names = [step for name in project.targets() for step in plan.expand(name)] if call.names else list(plan.steps)
    with hold(workspace):
        made = {path for name in names for path in _made_by(assessor, plan.steps[name], names)}
        doomed = sorted(path for path in made if path.exists() and folders.is_ours(workspace, path))
        sources = {path: step for step in plan.steps.values() for path in _source_folder(assessor, step)}
        lost = [path for path in sources if any(path.is_relative_to(folder) for folder in doomed)]
        if "--discard-edits" not in call.flags:
            for path in lost:
                _refuse_if_edited(call, path, sources[path], workspace.state)
        # Steps that share a deleted folder have lost their work too.
        sharing = [s.id for s in plan.steps.values() if set(_made_by(assessor, s, [])) & set(doomed)]
        forgotten = forget(plan, assessor.records, names + sharing)
        for path in doomed + [state_folder(workspace.state, path) for path in lost]:
            folders.discard(workspace, path)
        if not call.names:  # a start from nothing may use the cache
            for name in (*plan.steps, *map(artifact_name, plan.recipes)):
                assessor.records.unmark(name)
    print(*(f"deleted {near(path)}" for path in doomed), f"{len(forgotten)} step(s) will run again.", sep="\n")


def _source_folder(assessor: Assessor, step: Step) -> Iterator[Path]:
    if step.kind in ("git", "unpack"):
        with suppress(Pending):
            yield path_of(assessor.scope(), step, step.spec["into"])


def _made_by(assessor: Assessor, step: Step, together_with: list[str]) -> Iterator[Path]:
    whole = all(other.id in together_with for other in assessor.context.plan.recipes[step.recipe].steps)
    if whole or (step.kind == "run" and not (step.folder or step.dir or step.outputs)):
        yield assessor.context.workspace.work / step.recipe
    yield from _source_folder(assessor, step)
    for raw in filter(None, (step.folder, *step.outputs)):
        with suppress(Pending):
            yield path_of(assessor.scope(), step, raw)


def _refuse_if_edited(call: Call, folder: Path, step: Step, state: Path) -> None:
    if step.kind == "git" and (folder / ".git").is_dir():
        found = edits.in_checkout(folder, state, ignored_too=True) + [
            f"commits in {name}" for name in edits.own_commits(folder)
        ]
    else:
        found = edits.in_unpacked(folder, state)
    if found:
        fix = f"Nothing was deleted. Keep them with `{call.program} save_patch NAME`, or add --discard-edits."
        raise Problem(f"this holds your edits: {', '.join(found[:5])}", where=folder, fix=fix)
