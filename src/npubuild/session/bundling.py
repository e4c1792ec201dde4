"""Makes a bundle: fetches in a scratch workspace, as if on the target machine, and packs what that has pinned."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from npubuild.bundle import contents
from npubuild.bundle.archive import write_bundle
from npubuild.engine.assess import Assessor
from npubuild.files import empty_folder, remove, write_atomically
from npubuild.host import package_files
from npubuild.kinds import kind_named
from npubuild.session.project import Project
from npubuild.session.sibling import sibling_request
from npubuild.workspace import Workspace


class Packed(NamedTuple):
    python: str
    # What the bundle lacks, and why.
    left_out: list[str]


def open_scratch_project(project: Project, arch: str) -> tuple[Project, list[str]]:
    """The workspace to fetch in, and the steps that fetch."""
    workspace = project.workspace
    overrides = {"bundle": "", project.domain.checkout_setting: ""}
    scratch = empty_folder(workspace.work / "bundle")
    request = sibling_request(project.request, workspace, project.settings, scratch, overrides)
    there = Project(request._replace(assumed_facts={"host.arch": arch, "host.fetch_only": True}))
    remove(package_files.folder_in(workspace.cache))
    steps = there.plan.steps_for([project.domain.default_task])
    return there, [step.id for step in steps if kind_named(step.kind).has_pin]


def pack(project: Project, there: Project, target: Path, with_toolchains: bool) -> Packed:
    """`there` has done its fetching, and is deleted."""
    workspace, arch = project.workspace, str(there.facts["host.arch"]())
    is_native = arch == project.machine.arch
    entries = contents.pinned_entries(there.assessor()) | {package_files.folder_in(workspace.cache)}
    left_out = []
    if not is_native or there.settings.values.get("packages") == "skip":
        left_out.append("OS packages: only a machine with the target's own image can tell which are missing")
    if with_toolchains:
        toolchains = contents.artifact_entries(project.assessor()) if is_native else set()
        entries |= toolchains
        if not toolchains:
            left_out.append(f"toolchains: none has been built here for {arch}")
    if project.settings.values.get(project.domain.checkout_setting):
        left_out.append(f"your {project.domain.checkout_setting}= checkout: the bundle has a clone in its place")
    files = contents.members("cache", workspace.cache, sorted(entries))
    files |= _lock_and_patches(there.assessor(), project.domain.default_task, workspace)
    python = next(str(pin["python"]) for pin in there.lock.pins.values() if "wheels" in pin)
    with tempfile.TemporaryDirectory(dir=there.workspace.root) as wheels:
        files |= contents.npubuild_itself(workspace.bundled, Path(wheels), arch, python, project.settings["pip_index"])
        write_bundle(target, files, {"arch": arch, "python": python, "left_out": left_out})
    remove(there.workspace.root)
    return Packed(python, left_out)


def _lock_and_patches(assessor: Assessor, task: str, home: Workspace) -> dict[str, Path]:
    lock, patches = assessor.lock, []
    for view in map(assessor.view, assessor.plan.steps_for([task])):
        patches += view.kind.patch_files(view)
    if "patches" in assessor.context.settings.origins:  # by name, since their paths mean nothing on the other machine
        lock.settings["patches"] = [path.name for path in patches]
        lock.save()
    write_atomically(lock.path, home.portable(lock.path.read_text()))
    return {f"workspace/patches/{path.name}": path for path in patches} | {"workspace/npubuild.lock": lock.path}
