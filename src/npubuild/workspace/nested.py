"""Creates a second workspace with this one's settings, patches and lock."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from npubuild.core.document import located
from npubuild.core.files import link, write_atomically
from npubuild.core.layout import Workspace
from npubuild.engine.assess import Assessor
from npubuild.kinds.base_patching import PatchingKind
from npubuild.plan.resolve import StepInScope
from npubuild.trees.history import History
from npubuild.workspace.layers import Request
from npubuild.workspace.project import Project

# The folders under work/ in which such workspaces are.
VARIANTS = "variants"
_PLACES = ("bundle", "reproduce", f"{VARIANTS}/*")


class OwnSources(NamedTuple):
    """Describes a checkout that the lock alone does not describe."""

    checkout: Path
    # With these, a second workspace builds it.
    settings: dict[str, object]
    # False if the project's settings would replace it with another clone.
    is_asked_for: bool


def patching_step(assessor: Assessor, task: str) -> tuple[StepInScope, PatchingKind] | None:
    """Find the step that patches a task's sources."""
    for view in map(assessor.view_of_last_run, assessor.plan.steps_for([task])):
        if isinstance(view.kind, PatchingKind) and (view.kind.patched_folder(view) / ".git").exists():
            return view, view.kind
    return None


def own_sources(project: Project) -> OwnSources | None:
    assessor, ascend = project.assessor(), project.ascend
    patching = patching_step(assessor, ascend.default_task)
    if not patching:
        return None
    view, kind = patching
    snapshot = kind.snapshot(view)
    cloner = assessor.cloning_step(view.step.id)
    is_asked_for = True
    if cloner is not None and assessor.is_on(cloner):
        if not History(snapshot).differences_from(assessor.locked_commits(view.step.id)):
            return None
        is_asked_for = assessor.assess(cloner.id).settled
    settings: dict[str, object] = dict.fromkeys(ascend.settings_of_a_clone, "")
    patches = [str(path) for path in kind.patch_files(view)]
    settings |= {ascend.checkout_setting: snapshot.root, "patches": patches}
    return OwnSources(snapshot.root, settings, is_asked_for)


def nested_workspaces(workspace: Workspace) -> list[Workspace]:
    roots = [root for place in _PLACES for root in sorted(workspace.work.glob(place))]
    return [Workspace(root, workspace.cache, workspace.bundled) for root in roots]


def nested_request(project: Project, root: Path, overrides: Mapping[str, object]) -> Request:
    """Fill the folder `root`, and return the request that opens it."""
    fill_nested(project, root)
    return request_for(project, root, overrides)


def fill_nested(project: Project, root: Path, lock: Path | None = None, follow_lock: bool = True) -> None:
    """Fill a nested workspace. It keeps its own lock until this one's changes. A new one starts from `lock`."""
    workspace = project.workspace
    if (workspace.root / "patches").is_dir():
        link(root / "patches", workspace.root / "patches")
    lock, its_lock = lock or workspace.lock_file, root / workspace.lock_file.name
    if follow_lock and lock.exists() and (not its_lock.exists() or _is_newer(workspace.lock_file, its_lock)):
        # A source inside this workspace stays where it is.
        write_atomically(its_lock, workspace.local(os.fsdecode(lock.read_bytes())))


def request_for(project: Project, root: Path, overrides: Mapping[str, object]) -> Request:
    workspace, settings = project.workspace, project.settings
    values = {name: settings[name] for name in settings.origins}
    values |= {"cache": workspace.cache, "workspace": root, **overrides}
    arguments = {}
    for name, value in values.items():
        arguments[name] = value if isinstance(value, list | dict) else located(str(value), "")
    return project.request._replace(arguments=arguments, isolated=True)


def _is_newer(path: Path, other: Path) -> bool:
    return path.exists() and path.stat().st_mtime_ns > other.stat().st_mtime_ns
