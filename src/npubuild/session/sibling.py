"""A second workspace with this one's settings, patches and lock."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from npubuild.document import located
from npubuild.recipe.settings import Settings
from npubuild.session.project import Request
from npubuild.workspace import Workspace


def sibling_request(
    request: Request, workspace: Workspace, settings: Settings, root: Path, overrides: Mapping[str, object]
) -> Request:
    """Fills the folder `root`, and returns what opens it."""
    if (workspace.root / "patches").is_dir():
        shutil.copytree(workspace.root / "patches", root / "patches", dirs_exist_ok=True)
    if workspace.lock_file.exists():
        # A source inside this workspace stays where it is.
        (root / workspace.lock_file.name).write_text(workspace.local(workspace.lock_file.read_text()))
    values = {name: settings[name] for name in settings.origins}
    values |= {"cache": workspace.cache, "workspace": root, **overrides}
    arguments = {}
    for name, value in values.items():
        arguments[name] = value if isinstance(value, list | dict) else located(str(value), "")
    return request._replace(arguments=arguments, isolated=True)
