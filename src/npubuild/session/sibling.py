"""A second workspace with this one's settings, patches and lock."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from npubuild.document import located
from npubuild.files import link, write_atomically
from npubuild.recipe.settings import Settings
from npubuild.session.project import Project, Request
from npubuild.session.saving import patching_step
from npubuild.sources.history import History
from npubuild.workspace import Workspace

# The folders under work/ in which such workspaces are.
VARIANTS = "variants"
_PLACES = ("bundle", "reproduce", f"{VARIANTS}/*")


class OwnSources(NamedTuple):
    """A checkout that the lock alone does not describe."""

    checkout: Path
    # With these, a second workspace builds it.
    settings: dict[str, object]
    # False if the project's settings would replace it with another clone.
    is_asked_for: bool


def own_sources(project: Project) -> OwnSources | None:
    assessor, domain = project.assessor(), project.domain
    view = patching_step(assessor, domain.default_task)
    if not view or not (snapshot := view.kind.snapshot(view)):
        return None
    cloner = assessor.cloning_step(view.step.id)
    is_asked_for = True
    if cloner is not None and assessor.is_on(cloner):
        if not History(snapshot).differences_from(assessor.locked_commits(view.step.id)):
            return None
        is_asked_for = assessor.assess(cloner.id).settled
    settings: dict[str, object] = dict.fromkeys(domain.settings_of_a_clone, "")
    patches = [str(path) for path in view.kind.patch_files(view)]
    settings |= {domain.checkout_setting: snapshot.root, "patches": patches}
    return OwnSources(snapshot.root, settings, is_asked_for)


def siblings_of(workspace: Workspace) -> list[Workspace]:
    roots = [root for place in _PLACES for root in sorted(workspace.work.glob(place))]
    return [Workspace(root, workspace.cache, workspace.bundled) for root in roots]


def sibling_request(
    request: Request,
    workspace: Workspace,
    settings: Settings,
    root: Path,
    overrides: Mapping[str, object],
    lock: Path | None = None,
) -> Request:
    """Fills the folder `root`, and returns what opens it.

    It keeps a lock of its own until this workspace's changes. A new one starts from `lock`, or else from that.
    """
    if (workspace.root / "patches").is_dir():
        link(root / "patches", workspace.root / "patches")
    lock, its_lock = lock or workspace.lock_file, root / workspace.lock_file.name
    if lock.exists() and (not its_lock.exists() or _is_newer(workspace.lock_file, its_lock)):
        # A source inside this workspace stays where it is.
        write_atomically(its_lock, workspace.local(os.fsdecode(lock.read_bytes())))
    values = {name: settings[name] for name in settings.origins}
    values |= {"cache": workspace.cache, "workspace": root, **overrides}
    arguments = {}
    for name, value in values.items():
        arguments[name] = value if isinstance(value, list | dict) else located(str(value), "")
    return request._replace(arguments=arguments, isolated=True)


def _is_newer(path: Path, other: Path) -> bool:
    return path.exists() and path.stat().st_mtime_ns > other.stat().st_mtime_ns
