"""`npubuild reproduce`: the same lock in another folder, without the compiler cache."""

import shutil
import subprocess
import zipfile
from pathlib import Path

from npubuild.cli.call import Call
from npubuild.cli.commands import DEFAULT_TASK
from npubuild.cli.outcome import require_product
from npubuild.cli.project import Project
from npubuild.cli.run import bring_up_to_date
from npubuild.cli.sibling import sibling_call
from npubuild.errors import Problem
from npubuild.files import empty_folder, remove, sha256_of
from npubuild.report.console import near
from npubuild.report.manifest import manifest_path
from npubuild.store import load

MAX_NAMED = 20


def main(call: Call) -> int:
    if call.names:
        raise call.usage()
    project = Project(call)
    first = require_product(project, project.assessor(), [DEFAULT_TASK])
    if project.settings["source"] or load(manifest_path(first)).get("local_edits"):
        fix = (
            f"The lock cannot describe them. Keep edits with `{call.program} save_patch NAME`, and build with patches=."
        )
        raise Problem("this wheel was built from source= or with local edits", fix=fix)
    scratch = empty_folder(project.workspace.work / "reproduce")
    plain = {"ccache": "false", "distcc": "", "install_into": "", "bundle": "", "locked": "true"}
    again = Project(sibling_call(project, scratch, [DEFAULT_TASK], **plain))
    if status := bring_up_to_date(again, [name for name, recipe in again.plan.recipes.items() if recipe.product]):
        return status
    second = scratch / first.relative_to(project.workspace.root)
    if sha256_of(first) == sha256_of(second):
        print(f"\nReproduced: both wheels have sha256\n  {sha256_of(first)}")
        remove(scratch)
        return 0
    names = differing_members(first, second) or ["(no member: only the packing differs)"]
    print(f"\nNOT reproduced. {near(second)} differs in {len(names)} file(s):", *names[:MAX_NAMED], sep="\n  ")
    if shutil.which("diffoscope"):
        details = scratch / "diffoscope.txt"
        subprocess.run(["diffoscope", "--text", details, "--exclude-directory-metadata=yes", first, second])
        print(f"diffoscope's account: {near(details)}")
    else:
        print("With diffoscope installed, this shows how they differ.")
    return 1


def differing_members(first: Path, second: Path) -> list[str]:
    with zipfile.ZipFile(first) as one, zipfile.ZipFile(second) as other:
        alone = set(one.namelist()) ^ set(other.namelist())
        return sorted(alone | {name for name in set(one.namelist()) - alone if one.read(name) != other.read(name)})
