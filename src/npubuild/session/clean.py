"""Forgets steps, and deletes what npubuild can prove that they made and can make again."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from npubuild.engine import folders, ownership
from npubuild.engine.assess import Assessor
from npubuild.engine.forget import forget
from npubuild.engine.records import artifact_name
from npubuild.errors import Problem, some_of
from npubuild.files import remove
from npubuild.kinds.base import Belongings
from npubuild.plan.resolve import StepInScope
from npubuild.plan.scope import Pending
from npubuild.sources.notes import notes_on
from npubuild.sources.shelf import set_aside
from npubuild.workspace import Workspace

# A person decides from this list what may be deleted.
MOST_NAMED = 100


class Cleaning(NamedTuple):
    """What `clean` is going to do."""

    steps: list[str]
    doomed: list[Path]
    # What a person has in the folders of sources among the doomed ones.
    belongings: dict[Path, Belongings]
    # The recipes that are cleaned whole, and what stays in their folders.
    recipes: list[str]
    kept: list[Path]

    @property
    def outermost(self) -> list[Path]:
        return sorted(path for path in self.doomed if path.parent not in self.doomed)


def plan_cleaning(assessor: Assessor, names: Sequence[str]) -> Cleaning:
    plan, workspace = assessor.plan, assessor.workspace
    views = {name: assessor.view_of_last_run(step) for name, step in plan.steps.items()}
    recipes = list(dict.fromkeys(views[name].step.recipe for name in names if _stands_for_recipe(views[name], names)))
    present = _made_and_present(workspace, [views[name] for name in names], recipes)
    doomed = sorted(path for path in present if present.isdisjoint(path.parents))
    # Steps that share a deleted folder lose their work too.
    sharing = [name for name, view in views.items() if name not in names and present.intersection(_made_by(view))]
    kept = []
    for recipe in recipes:
        folder = workspace.work / recipe
        others = [path for path in sorted(folder.glob("*")) if path not in doomed]
        kept += [path for path in others if not _holds_any(path, doomed)]
        if folder.is_dir() and not folder.is_symlink() and not others:
            doomed.append(folder)
    return Cleaning([*names, *sharing], doomed, ownership.belongings_within(assessor, doomed), recipes, kept)


def refuse_to_lose_edits(cleaning: Cleaning) -> None:
    for folder, belongings in cleaning.belongings.items():
        if belongings.edits:
            fix = (
                "Nothing was deleted. `npubuild save_patch NAME` saves changes to the files, but no other branch "
                "and no stash.\nWhen you have saved what you need, add --discard-edits."
            )
            raise Problem(f"this holds your edits: {some_of(belongings.edits, MOST_NAMED)}", where=folder, fix=fix)


def carry_out(assessor: Assessor, cleaning: Cleaning) -> tuple[list[str], list[Path]]:
    """Returns the steps that will run again, and the folders to which a person's added files went."""
    workspace = assessor.workspace
    forgotten = forget(assessor.plan, assessor.records, cleaning.steps)
    shelves = [set_aside(workspace.work, path, own.added) for path, own in cleaning.belongings.items() if own.added]
    for path in cleaning.doomed:
        folders.discard(workspace, path)
    for folder in cleaning.belongings:
        remove(notes_on(folder, workspace.state))
    for recipe in cleaning.recipes:
        ownership.forget_missing_entries(workspace, recipe)
    return forgotten, shelves


def allow_cached_artifacts(assessor: Assessor) -> None:
    """A start from nothing may use the cache, which a forgotten artifact does not."""
    for name in (*assessor.plan.steps, *map(artifact_name, assessor.plan.recipes)):
        assessor.records.unmark(name)


def _stands_for_recipe(view: StepInScope, names: Sequence[str]) -> bool:
    step = view.step
    if view.kind.cleans_whole_recipe and not (step.folder or step.dir or step.outputs):
        return True
    return all(other.id in names for other in view.recipe.steps)


def _made_and_present(workspace: Workspace, views: Sequence[StepInScope], recipes: Sequence[str]) -> set[Path]:
    made = set[Path]()
    for view in views:
        made.update(_made_by(view))
    for recipe in recipes:
        folder = workspace.work / recipe
        made.update(folder / name for name in ownership.entries_made(workspace, recipe))
        made.update(folder.glob(".*.draft"), folder.glob(".*.deleted"))
    return {path for path in made if path.exists() and folders.is_ours(workspace, path)}


def _made_by(view: StepInScope) -> Iterator[Path]:
    with suppress(Pending):
        if folder := view.kind.folder(view):
            yield folder
    templates = [view.step.folder, *view.step.outputs]
    if view.recipe.artifact and view.recipe.artifact.steps[-1] == view.step.id:
        templates.append(view.recipe.artifact.path)
    for template in filter(None, templates):
        with suppress(Pending):
            yield view.path(template)


def _holds_any(folder: Path, paths: Sequence[Path]) -> bool:
    return any(path.is_relative_to(folder) for path in paths)
