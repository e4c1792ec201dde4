"""Collects the layers that settings come from: arguments, variables, remembered arguments and files."""

import os
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from npubuild.ascend.facts import Ascend
from npubuild.core import document, msg, yaml_cache
from npubuild.core.document import Data
from npubuild.core.layout import Workspace
from npubuild.core.redact import may_hold_credentials
from npubuild.recipe.settings import CORE, Layer, Settings
from npubuild.workspace.finding import SETTINGS_FILE, workspace_around
from npubuild.workspace.remembered import ARGUMENT


class Request(NamedTuple):
    """Holds what a project is opened with."""

    # The name=value arguments.
    arguments: Mapping[str, Data]
    # Names that no recipe may take.
    commands: Collection[str] = ()
    # For a workspace that npubuild sets up itself: the user's variables and npubuild.yaml are not meant for it.
    isolated: bool = False
    # These stand in for facts of this machine, to plan for another.
    assumed_facts: Mapping[str, object] = {}
    # What the command is to build. Some defaults depend on that.
    tasks: Collection[str] = ()
    is_one_of_a_list: bool = False


def workspace_root(request: Request) -> Path:
    home = workspace_around(Path.cwd())
    return Path(Settings(CORE[:1], [*typed_layers(request), file_layer(home)])["workspace"] or home).resolve()


def with_programs_found(layer: Layer) -> Layer:
    """Resolve bare program names, which would mean other programs in another activated environment."""
    found = {}
    for name in Ascend.program_settings:
        value = layer.raw.get(name)
        if value and isinstance(value, str) and "/" not in value and (path := shutil.which(value)):
            found[name] = document.located(os.path.abspath(path), document.where(value))
    return layer._replace(raw={**layer.raw, **found})


def typed_layers(request: Request) -> list[Layer]:
    arguments = Layer(ARGUMENT, request.arguments, Path.cwd())
    return [arguments] if request.isolated else [arguments, _environment_layer(Path.cwd())]


def _environment_layer(here: Path) -> Layer:
    variables = {
        name.removeprefix("NPUBUILD_").lower(): document.located(value, msg("the variable {0}", name))
        for name, value in os.environ.items()
        if name.startswith("NPUBUILD_")
    }
    return Layer(msg("environment"), variables, here)


def file_layer(folder: Path) -> Layer:
    path = folder / SETTINGS_FILE
    if not path.exists():
        return Layer(path.name, {}, folder)
    state = None if may_hold_credentials(path) else Workspace(folder, folder, folder).state
    return Layer(path.name, document.fields(yaml_cache.load(path, state), path.name), folder)
