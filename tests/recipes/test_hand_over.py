"""Release wheels, dist/, debug information, the bill of materials and libtorch_npu."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from harness import Workspace, members, replace, write

from npubuild.core.files import sha256_of
from npubuild.demo.inputs import SUBMODULES, commit_all, pack_wheel
from npubuild.report.products import deliver, read_manifest

ADD = "import torch, torch_npu; torch.tensor([5.0]).npu() + torch.tensor([2.0]).npu()"
WARNING = "THIS RELEASE WHEEL HOLDS A DEBUGGING PATCH"


def sbom_of(product):
    return Path(f"{product}.cdx.json").read_text()


def test_each_release_wheel_keeps_the_users_version(cloned):
    assert cloned.run("local_version=acme.1", "patches=op_api_log").output.count(WARNING) == 2
    patched = cloned.sha256
    assert cloned.wheel.name.startswith("torch_npu-2.7.1.post6+acme.1-cp")
    assert WARNING not in cloned.run("patches=none").output
    assert cloned.python("print(torch_npu.__version__)") == "2.7.1.post6+acme.1"
    assert not [name for name, content in members(cloned.wheel).items() if b"demo.git" in content]
    (earlier,) = cloned.root.glob("dist/earlier/*/*.whl")
    assert (earlier.name, sha256_of(earlier), read_manifest(earlier)["sha256"]) == (cloned.wheel.name, patched, patched)
    assert ("op_api_log" in sbom_of(earlier), "op_api_log" in sbom_of(cloned.wheel)) == (True, False)
    assert "cannot be '+Acme'" in cloned.run("local_version=+Acme", status=2).output


def test_delivering_keeps_each_different_product_once_with_its_own_companions(tmp_path):
    dist = tmp_path / "dist"
    for content in ("one", "one", "two", "one", "three"):
        product = deliver(write(tmp_path / "a.whl", content), dist)
        assert not Path(f"{product}.debug.zip").exists()
        write(Path(f"{product}.debug.zip"), content)
    kept = list(dist.rglob("a.whl"))
    assert sorted(path.read_text() for path in kept) == ["one", "three", "two"]
    for path in kept:
        assert (read_manifest(path)["sha256"], Path(f"{path}.debug.zip").read_text()) == (
            sha256_of(path),
            path.read_text(),
        )


def test_the_bill_of_materials_describes_the_build_in_valid_cyclonedx(reference):
    validation = pytest.importorskip("cyclonedx.validation.json")
    validator = validation.JsonStrictValidator(pytest.importorskip("cyclonedx.schema").SchemaVersion.V1_6)
    text = sbom_of(reference.wheel)
    assert validator.validate_str(text) is None
    assert validator.validate_str(text.replace("SHA-256", "SHA-257")) is not None
    sbom, manifest = json.loads(text), reference.manifest
    listed = {}
    for each in sbom["components"]:
        listed.setdefault(each["description"], {})[each["name"]] = each.get("version") or each["hashes"][0]["content"]
    assert listed["repository"] == {
        path.replace(".", "pytorch"): commit for path, commit in manifest["commits"].items()
    }
    assert len(listed["repository"]) == 6
    assert listed["patch"] == manifest["patches"]
    assert listed["toolchain"] == {"gcc": "11.2.0", "cmake": "3.18.4-demo", "python": "{}.{}".format(*sys.version_info)}
    assert listed["python package"] == {"torch": "2.7.1+cpu"}
    assert sbom["metadata"]["component"]["hashes"][0]["content"] == reference.sha256


def line_found_by_gdb(run_gdb):
    commands = ["set breakpoint pending on", "break op_add", "run", "list AddKernelNpuOpApi.cpp:5"]
    return "return each(left, right" in run_gdb("-batch", *(f"--eval-command={each}" for each in commands))


@pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")
def test_gdb_finds_a_line_through_the_separate_debug_files(cloned):
    def run_gdb(*options):
        return cloned.run("exec", "--", "gdb", *options, "--args", "python", "-c", ADD, status=None).output

    cloned.run("build_type=release_with_debug", "local_version=none", "patches=none")
    assert cloned.wheel.name.startswith("torch_npu-2.7.1.post6-cp")
    assert not [name for name, content in members(cloned.wheel).items() if b".debug_info" in content and ".so" in name]
    assert b".debug_info" in members(f"{cloned.wheel}.debug.zip")["torch_npu/lib/.debug/libtorch_npu.so.debug"]
    assert line_found_by_gdb(run_gdb)
    shutil.rmtree(next(cloned.root.glob("work/python/venv/lib/*/site-packages/torch_npu/lib/.debug")))
    assert not line_found_by_gdb(run_gdb)


def test_libtorch_npu_is_built_safely_for_torchs_abi(demo, upstream, tmp_path):
    precious = write(tmp_path / "build_precious/the-stand-in-may-delete-this", "")
    top = upstream / "pytorch"
    write(top / ".gitignore", f"{(top / '.gitignore').read_text()}{tmp_path}/build_*\n")
    commit_all(top, SUBMODULES["pytorch"])
    assert "passed   build_libtorch_npu:check" in demo.run("build_libtorch_npu").output
    (archive,) = demo.root.glob("dist/*.tar.gz")
    assert "-2.7.1.post6-cxx11abi1-" in archive.name
    with tarfile.open(archive) as tar:
        assert b"init_npuERKNSt7__cxx11" in tar.extractfile("libtorch_npu/lib/libtorch_npu.so").read()
    assert (read_manifest(archive)["sha256"], read_manifest(archive)["patches"]) == (sha256_of(archive), {})
    assert precious.exists()
    write(demo.clone / "docs/README.md", "edited")
    assert demo.run("build_libtorch_npu").ran == ["clone:patch"]

    script = demo.clone / "build_libtorch_npu.py"
    replace(script, '(ROOT / ".gitignore").read_text().split()', f"['{tmp_path}/build_*']")
    assert "was stopped before it could delete" in demo.run("build_libtorch_npu", status=1).output
    assert precious.exists()
    # By hand, the stand-in does have the trap.
    env = os.environ | {"PYTHONPATH": str(next(demo.root.glob("work/python/venv/lib/*/site-packages")))}
    subprocess.run([sys.executable, "-B", script.name], cwd=top, env=env, capture_output=True)
    assert not precious.exists()


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
def test_with_real_cmake_libtorch_npu_is_reproducible_for_its_one_abi(cloned, tmp_path):
    cloned.configure(cmake="system")
    cloned.run("build_libtorch_npu")
    other = Workspace(tmp_path / "other", {**cloned.settings, "cache": cloned.root / "cache", "ccache": "false"})
    other.run("build_libtorch_npu")
    first, second = (next(ws.root.glob("dist/*.tar.gz")) for ws in (cloned, other))
    assert (sha256_of(first), sbom_of(first)) == (sha256_of(second), sbom_of(second))
    replace(cloned.clone / "build_libtorch_npu.py", 'os.environ.get("_GLIBCXX_USE_CXX11_ABI", "0")', "0")
    assert "undefined reference to `torch_npu::init_npu" in cloned.run("build_libtorch_npu", status=1).output


@pytest.mark.slow
def test_real_tools_can_use_a_release_wheel(built, real, tmp_path):
    ws = Workspace(tmp_path / "ws", {**built.settings, "build_type": "release_with_debug", "patches": "none"})
    refused = ws.run("local_version=acme.1", "manylinux=2014", status=1)
    assert "could not give the tag 2014" in refused.output
    ws.run("manylinux=auto")
    assert "+acme.1-cp312-cp312-manylinux_2_" in ws.wheel.name
    assert not [name for name in members(ws.wheel) if ".libs/" in name]
    wheel, first = shutil.copy(ws.wheel, tmp_path), ws.sha256
    shutil.copy(f"{ws.wheel}.debug.zip", tmp_path / "debug.zip")
    ws.run("forget", "hand_over:wheel")
    ws.run()
    assert ws.sha256 == first
    source = shutil.copytree(ws.clone, tmp_path / "source", symlinks=True)
    shutil.rmtree(ws.root)

    subprocess.run([real.python(), "-m", "venv", tmp_path / "venv"], check=True)
    python, cann = tmp_path / "venv/bin/python", Path(built.settings["host_root"], "usr/local/Ascend/cann")
    subprocess.run([python, "-m", "pip", "install", "-q", *real.torch_index().glob("torch/*.whl"), wheel], check=True)
    env = os.environ | {"LD_LIBRARY_PATH": str(cann / "lib64")}
    code = "import torch, torch_npu; print(torch_npu.__version__, (torch.ones(1).npu() + torch.ones(1).npu()).cpu())"
    assert subprocess.check_output([python, "-c", code], env=env, cwd=tmp_path) == b"2.7.1.post6+acme.1 tensor([2.])\n"

    def run_gdb(*options):
        command = ["gdb", f"--directory={source}", *options, "--args", python, "-c", ADD]
        return subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True).stdout

    assert not line_found_by_gdb(run_gdb)
    shutil.unpack_archive(tmp_path / "debug.zip", tmp_path / "venv/lib/python3.12/site-packages")
    assert line_found_by_gdb(run_gdb)


def test_a_tag_that_pip_would_refuse_stops_the_build_before_it_compiles(cloned, tmp_path):
    """The auditwheel here is a stand-in that answers as the real one does for GCC 13 on an older system."""
    index = shutil.copytree(cloned.settings["pip_index"], tmp_path / "index")
    repair = "import shutil, sys\nfolder, wheel = sys.argv[3:5]\n"
    repair += "shutil.copy(wheel, folder + '/' + wheel.rpartition('/')[2].replace('linux_', 'manylinux_2_99_'))\n"
    pack_wheel(index, "auditwheel", "6.5", {"auditwheel/__main__.py": repair.encode()})
    tools = write(tmp_path / "tools/patchelf", "#!/bin/sh\n", 0o755).parent
    result = cloned.run("manylinux=auto", f"pip_index={index}", f"env=torch_npu:PATH={tools}", status=1)
    assert "which pip refuses on this machine" in result.output
    assert "torch_npu:build" not in result.ran


def test_the_check_of_a_wheel_refuses_a_tag_that_pip_would():
    from verify.check_wheel import tag_faults

    arch = os.uname().machine
    faults = [list(tag_faults(f"torch_npu-1-cp312-cp312-manylinux_2_{n}_{arch}.whl", "3.12", arch)) for n in (17, 99)]
    assert faults == [[], ["pip refuses its tag on this machine"]]
