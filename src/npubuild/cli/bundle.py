"""`npubuild bundle`: fetches in a scratch workspace, as if on the target box, and packs what that pinned."""

import tempfile
from pathlib import Path

from npubuild.actions.package_files import folder_in
from npubuild.bundle import contents
from npubuild.bundle.archive import write_bundle
from npubuild.cli.call import Call
from npubuild.cli.commands import DEFAULT_TASK
from npubuild.cli.project import Project
from npubuild.cli.run import bring_up_to_date
from npubuild.cli.sibling import sibling_call
from npubuild.errors import unknown
from npubuild.files import empty_folder, remove, write_atomically
from npubuild.plan.resolve import files_read
from npubuild.recipe.kinds import KINDS
from npubuild.report import text
from npubuild.report.console import near

ARCHITECTURES = ("aarch64", "x86_64")


def main(call: Call) -> int:
    project = Project(call._replace(names=[]))
    workspace, arch = project.workspace, call.flags.get("--arch", project.box.arch)
    if arch not in (*ARCHITECTURES, project.box.arch):
        raise unknown("architecture", arch, ARCHITECTURES)
    target = Path(call.one_name(str(workspace.dist / f"npubuild-bundle-{arch}.tar"))).absolute()
    native, left_out = arch == project.box.arch, []
    scratch = empty_folder(workspace.work / "bundle")
    there = Project(
        sibling_call(project, scratch, [], bundle="", source=""), {"host.arch": arch, "host.fetch_only": True}
    )
    steps = [there.plan.steps[name] for name in there.plan.order([DEFAULT_TASK])]
    remove(folder_in(workspace.cache))
    if status := bring_up_to_date(there, [step.id for step in steps if KINDS[step.kind].pins]):
        return status
    assessor = there.assessor()
    entries = contents.entries_in_use(assessor, toolchains=False) | {folder_in(workspace.cache)}
    if not native or there.settings.values.get("packages") == "skip":
        left_out.append("OS packages: only a box with the target's own image can tell which are missing")
    if "--toolchains" in call.flags:
        built = {
            entry for entry in contents.entries_in_use(project.assessor(), True) if entry.parent.name == "artifacts"
        }
        entries |= built if native else set()
        if not built or not native:
            left_out.append(f"toolchains: none has been built here for {arch}")
    if project.settings.values.get("source"):
        left_out.append("your source= checkout: the bundle has a clone of repo= in its place")
    files = dict(member for entry in sorted(entries) for member in contents.named("cache", workspace.cache, entry))
    patches = [path for step in steps if step.kind == "patch" for path in files_read(assessor.scope(), step)]
    files |= {f"workspace/patches/{path.name}": path for path in patches}
    if "patches" in there.settings.origins:  # by name, since their paths mean nothing on the other box
        there.lock.settings["patches"] = [path.name for path in patches]
        there.lock.save()
    write_atomically(there.lock.path, workspace.portable(there.lock.path.read_text()))
    files["workspace/npubuild.lock"] = there.lock.path
    python = next(pin["python"] for pin in there.lock.pins.values() if "wheels" in pin)
    with tempfile.TemporaryDirectory(dir=scratch) as wheels:
        files |= contents.npubuild_itself(workspace.bundled, Path(wheels), arch, python, project.settings["pip_index"])
        write_bundle(target, files, {"arch": arch, "python": python, "left_out": left_out})
    remove(scratch)
    print(f"\nWrote {near(target)} ({text.size(target.stat().st_size)}), for {arch} and Python {python}.")
    print(*(f"Not included: {part}" for part in left_out), "On the other box:", sep="\n")
    print(f"  tar xf {target.name} npubuild && cd npubuild\n  ./run doit {DEFAULT_TASK} bundle=../{target.name}")
    return 0
