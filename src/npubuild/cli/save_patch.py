"""`npubuild save_patch NAME`."""

import re
from pathlib import Path

from npubuild.cli.call import Call
from npubuild.cli.commands import DEFAULT_TASK
from npubuild.cli.project import Project
from npubuild.engine.hold import hold
from npubuild.errors import Problem
from npubuild.files import write_atomically
from npubuild.plan.resolve import path_of
from npubuild.report.console import near
from npubuild.sources import edits


def main(call: Call) -> None:
    name = call.one_name().removesuffix(".patch")
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise Problem(f"'{name}' is not a usable name", fix="Use letters, digits, _ and -.")
    project = Project(call)
    workspace, assessor = project.workspace, project.assessor()
    target = workspace.root / "patches" / f"{name}.patch"
    if target.exists():
        raise Problem("this patch exists already", where=target, fix="Choose another name, or delete it first.")
    steps = [project.plan.steps[step] for step in project.plan.order([DEFAULT_TASK])]
    trees = [path_of(assessor.scope(), step, step.spec["tree"]) for step in steps if step.kind == "patch"]
    tree = next((Path(tree).resolve() for tree in trees if (tree / ".git").exists()), None)
    with hold(workspace):
        if not tree or not (edited := edits.in_checkout(tree, workspace.state)):
            raise Problem("there are no edits to save", where=tree or "", fix="Edit the sources first.")
        write_atomically(target, edits.as_diff(tree, workspace.state, edited))
    used = (
        project.settings["patches"] if "patches" in project.settings.origins or not project.settings["source"] else []
    )
    print(f"Saved {near(target)}:", *edited, sep="\n  ")
    print(f"Your edits are still in place. To build with it anywhere: patches={','.join([*used, name])}")
