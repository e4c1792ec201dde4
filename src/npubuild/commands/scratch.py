"""Manages the second workspace in which `reproduce` and `bundle` work, and deletes it afterwards."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from npubuild.commands.clean import plan_cleaning
from npubuild.commands.shell import env_script
from npubuild.core import msg
from npubuild.core.contents import walk
from npubuild.engine.events import runs
from npubuild.report.products import companions_of, read_manifest
from npubuild.report.text import near
from npubuild.runs.limits import files_of_run
from npubuild.trees.ownership import OwnFolder
from npubuild.workspace.project import Project


class Scratch:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # The command sets these.
        self.project: Project | None = None
        self.is_finished = False


@contextmanager
def scratch_workspace(project: Project, name: str) -> Iterator[Scratch]:
    """Yield an empty folder in work/. It is deleted once it `is_finished`, and else by the next such command."""
    own = OwnFolder(project.workspace.work / name, project.workspace.state)

    def empty() -> None:
        if moved_to := own.empty():
            project.warn(msg("files in {0} that npubuild has not made were moved to {1}", near(own.folder), moved_to))

    empty()
    scratch = Scratch(own.folder)
    try:
        yield scratch
    finally:
        own.note_files(_files_made_in(scratch.project) if scratch.project else [])
        if scratch.is_finished:
            empty()
            own.folder.rmdir()


def _files_made_in(project: Project) -> list[str]:
    """List the files that a workspace can prove to be npubuild's: those that `clean` deletes, and its results."""
    workspace = project.workspace
    cleaning = plan_cleaning(project.assessor(), list(project.plan.steps))
    made = {*cleaning.to_delete, workspace.state, workspace.lock_file, workspace.logs / "latest", env_script(workspace)}
    made.update(folder / ".gitignore" for folder in workspace.top_folders)
    made.update(path for run in runs(workspace) for path in files_of_run(run))
    made.update(path for path in [workspace.root / "patches"] if path.is_symlink())
    for product in filter(read_manifest, workspace.dist.glob("*")):
        made.update([product, *companions_of(product)])
    kept = set[Path]()
    for folder, (edits, added) in cleaning.users_files.items():
        kept.update([folder] if edits else (folder / name for name in added))
    made_paths, kept_paths = (tuple(f"{path}/" for path in paths) for paths in (made, kept))
    files = {name: f"{workspace.root}/{name}/" for name in walk(workspace.root)}
    return [name for name, path in files.items() if path.startswith(made_paths) and not path.startswith(kept_paths)]
