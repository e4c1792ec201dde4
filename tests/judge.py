"""The judge of every wheel: upstream's script, in a new copy of the sources, with none of npubuild's wrappers."""

import re
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import distribution
from pathlib import Path

from harness import CHECKOUT, members, replace, write

from npubuild.core.contents import write_file
from npubuild.demo.inputs import git, pack_wheel
from npubuild.trees.patching import PatchedFiles
from npubuild.trees.snapshot import Leftovers, Snapshot

# Upstream's script uses these if it finds them, and npubuild's wheel is that of a machine without them.
_OPTIONAL_TOOLS = ("patchelf", "eu-strip", "ninja")


def built_members(ws):
    (wheel,) = ws.root.glob("work/torch_npu/wheel/*.whl")
    return members(wheel)


def plain_members(ws, patches=(), flags=(), env=None):
    """Return the members of a build by hand of the workspace's checkout, with its compiler, its CMake and its venv."""
    work = ws.root / "work"
    with tempfile.TemporaryDirectory() as folder:
        tree = shutil.copytree(ws.clone, Path(folder, "tree"), ignore=shutil.ignore_patterns("compile_commands.json"))
        _apply(patches, tree)
        venv, gcc = work / "python/venv", work / "gcc/prefix"
        # What the docs list as differing by design is made equal: the paths, the date and the order of sets.
        maps = f"-ffile-prefix-map={gcc}=/gcc -ffile-prefix-map={venv}=/venv"
        maps += f" -ffile-prefix-map={tree}=. -ffile-prefix-map={tree}/="
        tools = Path(folder, "tools")
        for name in ("gcc", "g++"):
            write(tools / name, f'#!/bin/sh\nexec {work}/gcc/bin/{name} {maps} "$@"\n', 0o755)
        for name in _OPTIONAL_TOOLS:
            write(tools / name, "#!/bin/sh\n", 0o755)
        variables = {
            "PATH": f"{tools}:{venv}/bin:{work}/cmake/bin:/usr/bin:/bin",
            "HOME": folder,
            "CC": f"{tools}/gcc",
            "CXX": f"{tools}/g++",
            "LDSHARED": "gcc -shared",
            "LDCXXSHARED": "g++ -shared",
            "CCACHE_DISABLE": "1",
            "PYTHONHASHSEED": "0",
            "SOURCE_DATE_EPOCH": git(ws.clone, "log", "-1", "--format=%ct"),
            "MAX_JOBS": "2",
        }
        command = ["bash", "ci/build.sh", "--python={}.{}".format(*sys.version_info), *flags]
        for _ in range(3):  # its make can reach the link before Tensorpipe is there
            done = subprocess.run(command, cwd=tree, env=variables | (env or {}), capture_output=True, text=True)
            if "No rule to make target" not in done.stderr:
                break
        assert done.returncode == 0, done.stdout + done.stderr
        (wheel,) = tree.glob("dist/*.whl")
        return members(wheel)


def _apply(patches, tree):
    snapshot = Snapshot(tree, Leftovers())
    for name, file in PatchedFiles(tree, snapshot.read, lambda _: []).apply(list(patches)).items():
        write_file(tree, name, file)


def _comparable(found):
    return {name: _essence(name, content) for name, content in found.items() if not name.endswith(("/", "/RECORD"))}


def _essence(name, content):
    """Leave out what the docs list as differing by design. This shares no code with the product, on purpose."""
    if name.endswith(".a"):
        with tempfile.NamedTemporaryFile() as archive:
            Path(archive.name).write_bytes(content)
            return [subprocess.check_output(["ar", operation, archive.name]) for operation in "tp"]
    if name.endswith(".h"):
        return [_without_template_folder(line) for line in content.split(b"\n")]
    if name == "torch_npu/utils/custom_ops.py":
        lines = content.split(b"\n")
        aliases = [line for line in lines if line.startswith(b"torch_npu.")]
        return [line for line in lines if line not in aliases], sorted(aliases)
    return content


def _without_template_folder(line):
    if re.match(rb"// @ ?generated ", line):
        words, _, path = line.rpartition(b" ")
        return words, path.split(b"/")[-2:]
    return line


def assert_as_upstream(ws, **options):
    """The workspace's patches are those that it has applied."""
    names = [name for name in ws.settings.get("patches", "op_api_log").split(",") if name != "none"]
    patches = [next(ws.root.glob(f"patches/{name}.*"), CHECKOUT / f"patches/{name}.yaml") for name in names]
    ours, theirs = _comparable(built_members(ws)), _comparable(plain_members(ws, patches, **options))
    assert [name for name in sorted({*ours, *theirs}) if ours.get(name) != theirs.get(name)] == []


def with_real_tools(ws):
    """Clones the workspace's branch, and has it built by this machine's CMake and by real setuptools."""
    index = ws.root / "index"
    shutil.copytree(ws.settings["pip_index"], index)
    setuptools = distribution("setuptools")
    own = (path for path in setuptools.files if path.suffix != ".pyc" and not path.parts[0].endswith(".dist-info"))
    files = {str(path): path.read_binary() for path in own}
    files[f"setuptools-{setuptools.version}.dist-info/entry_points.txt"] = setuptools.read_text(
        "entry_points.txt"
    ).encode()
    pack_wheel(index, "setuptools", setuptools.version, files)
    ws.configure(cmake="system", pip_index=index, python_packages="setuptools")
    ws.run("clone")
    shutil.copy(CHECKOUT / "tests/stand_ins/with_setuptools.py", ws.clone)
    replace(ws.clone / "ci/build.sh", "setup.py", "with_setuptools.py")
