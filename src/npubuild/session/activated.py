"""Replaces npubuild with a command of the user's, in the environment of env.sh."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from npubuild.workspace import Workspace


def callers_folder() -> Path:
    """./run changes to its own folder for doit's sake, and says where it came from."""
    return Path(os.environ.get("_NPUBUILD_CALLER") or Path.cwd())


def env_script(workspace: Workspace) -> Path:
    return workspace.root / "env.sh"


def become(workspace: Workspace, command: Sequence[str], added: Mapping[str, str]) -> NoReturn:
    os.chdir(callers_folder())
    env = {name: value for name, value in os.environ.items() if not name.startswith("_NPUBUILD_")}
    words = ["bash", "-c", 'source "$0" && exec "$@"', str(env_script(workspace)), *command]
    os.execvpe("bash", words, {**env, "PWD": os.getcwd(), **added})
