"""Implements `reproduce`, which builds the same sources again in another folder, without the compiler cache."""

import shutil
import subprocess
import zipfile
from pathlib import Path

from npubuild.commands.arguments import Call, command
from npubuild.commands.scratch import scratch_workspace
from npubuild.core import Problem, msg
from npubuild.core.files import sha256_of
from npubuild.report.text import near, say
from npubuild.runs.finish import products
from npubuild.runs.start import bring_up_to_date
from npubuild.workspace.nested import nested_request, own_sources
from npubuild.workspace.project import Project

MAX_NAMED = 20


@command("", msg("Build again in another folder, and compare."))
def reproduce_command(call: Call) -> int:
    if call.names:
        raise call.usage()
    project = call.open_project()
    assessor, task = project.assessor(), project.ascend.default_task
    steps = project.plan.steps_for([task])
    made = products(assessor, steps)
    if not made or not all(assessor.assess(step.id).settled for step in steps):
        raise Problem(msg("there is no up-to-date wheel here"), fix=msg("Run `{program} {0}` first.", task))
    first, maker = made.popitem()
    with scratch_workspace(project, "reproduce") as scratch:
        scratch.project = _second_project(project, scratch.folder)
        status = bring_up_to_date(scratch.project, [maker], call.run_options())
        second = scratch.folder / first.relative_to(project.workspace.root)
        status = status or _compare(first, second, scratch.project.workspace.state)
        scratch.is_finished = status == 0
        return status


def differing_members(first: Path, second: Path) -> list[str]:
    with zipfile.ZipFile(first) as one, zipfile.ZipFile(second) as other:
        alone = set(one.namelist()) ^ set(other.namelist())
        return sorted(alone | {name for name in set(one.namelist()) - alone if one.read(name) != other.read(name)})


def _second_project(project: Project, scratch: Path) -> Project:
    overrides: dict[str, object] = {**project.ascend.settings_to_reproduce, "bundle": "", "locked": "true"}
    if own := own_sources(project):
        overrides |= {**own.settings, "locked": "false"}
        say(msg("The lock alone does not describe these sources, so this reads {0} again.", near(own.checkout)))
    return Project(nested_request(project, scratch, overrides))


def _compare(first: Path, second: Path, notes: Path) -> int:
    if sha256_of(first) == sha256_of(second):
        say(msg("\nReproduced: both wheels have sha256\n  {0}", sha256_of(first)))
        return 0
    names = differing_members(first, second) or [msg("(no member: only the packing differs)")]
    say(
        msg("\nNOT reproduced. {0} differs in {1} file(s):", near(second), len(names)),
        *(f"  {name}" for name in names[:MAX_NAMED]),
    )
    details = notes / "diffoscope.txt"
    if shutil.which("diffoscope"):
        subprocess.run(["diffoscope", "--text", details, "--exclude-directory-metadata=yes", first, second])
        say(msg("diffoscope's account: {0}", near(details)))
    else:
        say(msg("With diffoscope installed, this shows how they differ."))
    return 1
