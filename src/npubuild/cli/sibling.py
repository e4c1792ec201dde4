"""A second workspace with this one's settings, patches and lock."""

import shutil
from pathlib import Path
from typing import Any

from npubuild.cli.call import Call
from npubuild.cli.project import Project
from npubuild.document import located


def sibling_call(project: Project, root: Path, targets: list[str], **overrides: Any) -> Call:
    workspace, settings = project.workspace, project.settings
    root.mkdir(parents=True, exist_ok=True)
    if (workspace.root / "patches").is_dir():
        shutil.copytree(workspace.root / "patches", root / "patches", dirs_exist_ok=True)
    if workspace.lock_file.exists():
        # A source inside this workspace stays where it is.
        (root / workspace.lock_file.name).write_text(workspace.local(workspace.lock_file.read_text()))
    given = (
        {name: settings[name] for name in settings.origins} | {"cache": workspace.cache, "workspace": root} | overrides
    )
    raw = {name: value if isinstance(value, list | dict) else located(str(value), "") for name, value in given.items()}
    return project.call._replace(command="run", names=targets, flags={}, settings=raw, isolated=True)
