"""Builds the same sources again in another folder, without the compiler cache."""

import shutil
import subprocess
import zipfile
from pathlib import Path
from typing import NamedTuple

from npubuild.errors import Problem
from npubuild.files import empty_folder
from npubuild.session.finish import products
from npubuild.session.project import Project
from npubuild.session.sibling import own_sources, sibling_request


class SecondBuild(NamedTuple):
    project: Project
    # The recipe that makes the product.
    task: str
    first_product: Path
    second_product: Path
    # The person's checkout, if the lock alone does not describe the sources.
    checkout: Path | None


def prepare_second_build(project: Project) -> SecondBuild:
    assessor, task, workspace = project.assessor(), project.domain.default_task, project.workspace
    steps = project.plan.steps_for([task])
    made = products(assessor, steps)
    if not made or not all(assessor.assess(step.id).settled for step in steps):
        raise Problem("there is no up-to-date wheel here", fix=f"Run `npubuild {task}` first.")
    overrides: dict[str, object] = {**project.domain.settings_to_reproduce, "bundle": "", "locked": "true"}
    if own := own_sources(project):
        overrides |= {**own.settings, "locked": "false"}
    scratch = empty_folder(workspace.work / "reproduce")
    second = Project(sibling_request(project.request, workspace, project.settings, scratch, overrides))
    product, maker = made.popitem()
    second_product = scratch / product.relative_to(workspace.root)
    return SecondBuild(second, maker, product, second_product, own.checkout if own else None)


def differing_members(first: Path, second: Path) -> list[str]:
    with zipfile.ZipFile(first) as one, zipfile.ZipFile(second) as other:
        alone = set(one.namelist()) ^ set(other.namelist())
        return sorted(alone | {name for name in set(one.namelist()) - alone if one.read(name) != other.read(name)})


def write_differences(first: Path, second: Path, target: Path) -> bool:
    """Returns whether diffoscope is there to do it."""
    if not shutil.which("diffoscope"):
        return False
    subprocess.run(["diffoscope", "--text", target, "--exclude-directory-metadata=yes", first, second])
    return True
