"""Implements `clean`, `forget` and `ignore`. `clean` deletes only what npubuild has made and can make again."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from npubuild.commands.arguments import Call, Option, command
from npubuild.core import Problem, msg, some_of
from npubuild.core.files import remove
from npubuild.core.layout import Workspace
from npubuild.engine import work_folders
from npubuild.engine.assess import Assessor
from npubuild.engine.guard import guarding_users_files
from npubuild.engine.reasons import forget
from npubuild.engine.records import Records, artifact_name
from npubuild.plan.resolve import StepInScope
from npubuild.plan.scope import Pending
from npubuild.report.text import near, say
from npubuild.trees.ownership import UsersFiles, notes_on, set_aside

# A person decides from this list what may be deleted.
MOST_NAMED = 100


class Cleaning(NamedTuple):
    """Holds what `clean` is going to do."""

    steps: list[str]
    to_delete: list[Path]
    # The person's files in the folders of sources that are to be deleted.
    users_files: dict[Path, UsersFiles]
    # The recipes that are cleaned whole, and what stays in their folders.
    recipes: list[str]
    kept: list[Path]

    @property
    def outermost(self) -> list[Path]:
        return sorted(path for path in self.to_delete if path.parent not in self.to_delete)


@command(
    "STEP...|--all",
    msg("Forget steps, and delete their build folders."),
    Option("-a --clean-all --all", msg("Clean every step.")),
    Option("-n --dry-run", msg("Only show what would be deleted.")),
    Option("--discard-edits", msg("Also delete a checkout that holds your own work.")),
)
def clean_command(call: Call) -> None:
    if bool(call.names) == call.options.all:
        raise call.usage()
    project = call.open_project()
    assessor = project.assessor()
    names = project.plan.expand_all(project.targets(call.names)) if call.names else list(project.plan.steps)
    if call.options.dry_run:
        for path in _plan(call, assessor, names).outermost:
            say(msg("would delete {0}", near(path)))
        say(msg("Nothing was deleted."))
        return
    with project.lock_workspace():
        cleaning = _plan(call, assessor, names)
        with guarding_users_files(assessor, project.warn):
            forgotten, places = carry_out(assessor, cleaning)
        if call.options.all:
            allow_cached_artifacts(assessor)
    for moved_to in places:
        say(msg("moved the files that were added among the sources to {0}", near(moved_to)))
    for path in cleaning.outermost:
        say(msg("deleted {0}", near(path)))
    for path in cleaning.kept:
        say(msg("kept {0}: npubuild cannot tell that it made this", near(path)))
    say(msg("{0} step(s) will run again.", len(forgotten)))


@command("STEP...", msg("Make steps run again, and all that needs them."))
def forget_command(call: Call) -> None:
    if not call.names:
        raise call.usage()
    project = call.open_project()
    steps = project.plan.expand_all(project.targets(call.names))
    with project.lock_workspace():
        forgotten = forget(project.plan, Records(project.workspace), steps)
    say(msg("These will run again:"), *(f"  {name}" for name in forgotten))


@command("TASK...", msg("Skip one of your own tasks in dodo.py."))
def ignore_command(call: Call) -> None:
    if not call.names:
        raise call.usage()
    names = call.open_project().targets(call.names)
    what = msg("{0} cannot be ignored: later steps would use a result that is missing or out of date", names[0])
    fix = msg("A setting can switch most steps off or replace them: see `{program} help {0}`.", names[0])
    raise Problem(what, fix=fix)


def plan_cleaning(assessor: Assessor, names: Sequence[str]) -> Cleaning:
    plan, workspace = assessor.plan, assessor.workspace
    views = {name: assessor.view_of_last_run(step) for name, step in plan.steps.items()}
    recipes = list(dict.fromkeys(views[name].step.recipe for name in names if _stands_for_recipe(views[name], names)))
    present = _made_and_present(workspace, [views[name] for name in names], recipes)
    to_delete = sorted(path for path in present if present.isdisjoint(path.parents))
    # Steps that share a deleted folder lose their work too.
    sharing = [name for name, view in views.items() if name not in names and present.intersection(_made_by(view))]
    kept = []
    for recipe in recipes:
        folder = workspace.work / recipe
        others = [path for path in sorted(folder.glob("*")) if path not in to_delete]
        kept += [path for path in others if not _holds_any(path, to_delete)]
        if folder.is_dir() and not folder.is_symlink() and not others:
            to_delete.append(folder)
    return Cleaning([*names, *sharing], to_delete, work_folders.users_files_within(assessor, to_delete), recipes, kept)


def refuse_to_lose_edits(cleaning: Cleaning) -> None:
    for folder, users_files in cleaning.users_files.items():
        if users_files.edits:
            fix = msg(
                "Nothing was deleted. `{program} save_patch NAME` saves changes to the files, but no other branch "
                "and no stash.\n"
                "When you have saved what you need, add --discard-edits."
            )
            what = msg("this holds your edits: {0}", some_of(users_files.edits, MOST_NAMED))
            raise Problem(what, where=folder, fix=fix)


def carry_out(assessor: Assessor, cleaning: Cleaning) -> tuple[list[str], list[Path]]:
    """Clean. Return the steps that will run again, and the folders to which a person's files were moved."""
    workspace = assessor.workspace
    forgotten = forget(assessor.plan, assessor.records, cleaning.steps)
    moved_to = [set_aside(workspace.work, path, own.added) for path, own in cleaning.users_files.items() if own.added]
    for path in cleaning.to_delete:
        work_folders.discard(workspace, path)
    for folder in cleaning.users_files:
        remove(notes_on(folder, workspace.state))
    for recipe in cleaning.recipes:
        work_folders.forget_missing_entries(workspace, recipe)
    return forgotten, moved_to


def allow_cached_artifacts(assessor: Assessor) -> None:
    """Let forgotten artifacts come from the cache again, as they may in a new workspace."""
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
        made.update(folder / name for name in work_folders.entries_made(workspace, recipe))
        made.update(folder.glob(".*.draft"), folder.glob(".*.deleted"))
    return {path for path in made if path.exists() and work_folders.is_ours(workspace, path)}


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


def _plan(call: Call, assessor: Assessor, names: list[str]) -> Cleaning:
    cleaning = plan_cleaning(assessor, names)
    if not call.options.discard_edits:
        refuse_to_lose_edits(cleaning)
    return cleaning
