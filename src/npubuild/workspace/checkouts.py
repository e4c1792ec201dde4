"""Refuses a command that a person runs in a checkout which the workspace does not build."""

import shlex
from pathlib import Path

from npubuild.ascend.facts import Ascend
from npubuild.core import Problem, msg
from npubuild.core.layout import callers_folder
from npubuild.workspace.finding import checkout_around
from npubuild.workspace.project import Project


def unbuilt_checkout(project: Project) -> Problem | None:
    """Describe the checkout that the person is in, if this workspace builds another one."""
    here, workspace = callers_folder().resolve(), project.workspace
    if not (checkout := checkout_around(here)):
        return None
    folder, setting = checkout
    if workspace.root.is_relative_to(folder) or folder.is_relative_to(workspace.work.resolve()):
        return None
    built = filter(None, map(project.ascend.setting, Ascend.signs_of_checkouts))
    if any(here.is_relative_to(Path(each).resolve()) for each in built):
        return None
    fix = msg("To build it, add {0}={1}", setting, shlex.quote(str(folder)))
    return Problem(msg("this workspace does not build the checkout that you are in"), fix=fix)


def check_callers_checkout(project: Project) -> None:
    """Refuse a command in a checkout that is not built. Only warn if the person has named the workspace."""
    if problem := unbuilt_checkout(project):
        if "workspace" not in project.settings.origins:
            raise problem
        project.warn(msg("{0}. {1}", problem.what, problem.fix))
