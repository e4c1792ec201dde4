"""The lock, and the same bytes."""

import glob
import hashlib
import json
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from harness import CHECKOUT, Workspace, members, replace, write

from npubuild.core import Problem
from npubuild.core.store import load
from npubuild.demo.inputs import SUBMODULES, commit_all, pack_torch, pack_wheel

OFFLINE = ["unshare", "--map-root-user", "--net"]
can_unshare = pytest.mark.skipif(subprocess.run([*OFFLINE, "true"]).returncode != 0, reason="needs user namespaces")


def build_differently(first, folder):
    """Another folder, user, date, zone, locale, umask, job count and cache state; stray variables; by increments."""
    ws = Workspace(
        folder / "a/much/deeper/folder",
        {"cache": first.root / "cache", **first.settings, "jobs": "1", "ccache": "false"},
    )
    shutil.copy(first.root / "npubuild.lock", ws.root)
    env = {"TZ": "Asia/Shanghai", "LC_ALL": "zh_CN.UTF-8", "USER": "other", "CFLAGS": "-O0", "DEBUG": "1"}
    options = {"env": env | {"PYTHONHASHSEED": "9", "SOURCE_DATE_EPOCH": "1"}, "umask": 0o077}
    options["before"] = ["unshare", "--map-user=1234", "--map-group=1234"]
    # Every process of the build believes that it is a year later.
    library = glob.glob("/usr/lib/*/faketime/libfaketime.so.1")[0]
    ws.configure(
        env={
            f"torch_npu:{name}": value
            for name, value in {"LD_PRELOAD": library, "FAKETIME": "+400d", "NO_FAKE_STAT": "1"}.items()
        }
    )
    ws.run("clone", **options)
    file = ws.clone / "third_party/op-plugin/op_plugin/ops/MulKernelNpuOpApi.cpp"
    replace(file, "a * b", "a / b")
    ws.run("torch_npu", **options)
    replace(file, "a / b", "a * b")
    ws.run(**options)
    return ws


@can_unshare
@pytest.mark.skipif(not shutil.which("faketime"), reason="needs faketime")
def test_two_builds_that_differ_in_every_way_give_one_wheel(reference, tmp_path):
    other = build_differently(reference, tmp_path)
    assert other.sha256 == reference.sha256
    assert len({Path(f"{ws.wheel}.cdx.json").read_bytes() for ws in (other, reference)}) == 1


def test_each_remedy_has_left_its_mark(reference):
    """By hand, the miniature's wheel has each of these faults."""
    files = members(reference.wheel)
    assert [name for name, content in files.items() if os.fsencode(reference.root) in content] == []
    assert b"Aug 21 2026" in files["torch_npu/lib/libtorch_npu.so"]
    assert files["torch_npu/lib/libtensorpipe_uv.a"][24:36].strip() == b"0"
    aliases = files["torch_npu/utils/custom_ops.py"].splitlines()[3:]
    assert aliases == sorted(aliases)
    with zipfile.ZipFile(reference.wheel) as archive:
        assert {info.external_attr >> 16 for info in archive.infolist()} == {0o100644, 0o100755}


def test_equal_headers_of_torch_count_as_one_however_slowly_they_were_installed(demo, tmp_path):
    """torch has python_stub.h twice. If GCC reads both, the debug data of the real `_C` is another."""
    twins = dict.fromkeys(["torch/include/c10/stub.h", "torch/include/torch/stub.h"], b"#pragma once\nint twin();\n")
    index = pack_wheel(tmp_path / "index", "torch", "2.7.1+cpu", {"torch/version.py": b"", **twins}).parent
    demo.configure(pip_index=index)
    demo.run("python")
    (include,) = demo.root.glob("work/python/venv/lib/*/site-packages/torch/include")
    source = write(tmp_path / "both.cpp", "#include <c10/stub.h>\n#include <torch/stub.h>\n")

    def times_read():
        return subprocess.check_output(["g++", "-E", f"-I{include}", source]).count(b"int twin();")

    assert times_read() == 1
    later = (include / "c10/stub.h").stat().st_mtime + 1
    os.utime(include / "torch/stub.h", (later, later))
    assert times_read() == 2
    demo.run("forget", "python:venv")
    demo.run("python")
    assert times_read() == 1


RECIPE, PROFILE = "recipes/torch_npu.yaml", "recipes/torch_npu/project_profile.py"
REMEDIES = {
    "hash seed": (RECIPE, "PYTHONHASHSEED: 0", "PYTHONHASHSEED: random"),
    "date": (RECIPE, '"{{ clone.epoch }}"', "86400"),
    "link line": (RECIPE, "LDCXXSHARED:", "UNUSED:"),
    "prefix maps": ("src/npubuild/incremental/toolbox.py", "[compiler, *flags]", "[compiler]"),
    "tools on PATH": (PROFILE, ', "eu-strip"', ""),
    "header paths": (PROFILE, r'_TEMPLATE_PATH.sub(rb"\1\2", content)', "content"),
    "archive times": (PROFILE, 'endswith(".a")', 'endswith(".none")'),
    "set order": (PROFILE, "sorted(run[0]", "list(run[0]"),
    "zip times": ("src/npubuild/wheels/pack.py", "ZipInfo(name, self._time)", "ZipInfo(name, time.gmtime()[:6])"),
}


@pytest.fixture
def own_copy(cloned, tmp_path, monkeypatch):
    """The workspace runs a copy of npubuild, which a test may change."""
    write(tmp_path / "tools/eu-strip", '#!/bin/sh\nstrip "$1"\n', 0o755)
    for name in ("src", "recipes", "patches"):
        shutil.copytree(CHECKOUT / name, tmp_path / name)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "src"))
    cloned.configure(ccache="false", env={"torch_npu:PATH": str(tmp_path / "tools")})


def test_with_every_remedy_the_wheel_is_the_same(cloned, own_copy, reference):
    cloned.run("install:wheel")
    assert cloned.sha256 == reference.sha256


@pytest.mark.parametrize("remedy", REMEDIES)
def test_without_a_remedy_the_wheel_is_another(cloned, own_copy, reference, tmp_path, remedy):
    name, old, new = REMEDIES[remedy]
    replace(tmp_path / name, old, new)
    for _ in range(3):  # a random order is the right one now and then
        cloned.run("install:wheel")
        if cloned.sha256 != reference.sha256:
            return
        cloned.run("clean", "torch_npu")
    pytest.fail("the miniature does not have this trap")


def test_the_lock_gives_the_first_wheel_after_upstream_has_moved_on(demo, upstream, tmp_path):
    index = pack_torch(tmp_path / "index", "2.7.1").parent
    pack_wheel(index, "helper", "1.0", {})
    demo.configure(pip_index=index)
    demo.run("rpc=false", "extra_python_packages=helper")
    write(upstream / "pytorch/torch_npu/news.py", "")
    commit_all(upstream / "pytorch", SUBMODULES["pytorch"])
    pack_wheel(index, "helper", "2.0", {})
    pack_wheel(index, "another", "1.0", {})

    other = Workspace(tmp_path / "other", demo.settings)
    shutil.copy(demo.root / "npubuild.lock", other.root)
    replace(other.root / "npubuild.lock", "cann: 9.0.0", "cann: 8.5.0")
    output = other.run("locked=true").output
    assert other.sha256 == demo.sha256
    assert "settings (npubuild.lock)" in output
    assert "cann: 8.5.0 -> 9.0.0" in output

    before = other.lock
    assert "locked=true, but" in other.run("patches=none", "locked=true", status=2).output
    assert other.lock == before
    assert (
        "lock: patches: op_api_log -> none"
        in other.run("clone", "python", "patches=none", "extra_python_packages=helper,another").output
    )
    pins = other.lock["pins"]
    assert pins["clone:fetch"] == before["pins"]["clone:fetch"]
    assert len(pins["clone:fetch"]["submodules"]) == 5
    assert [pins["python:wheels"]["wheels"][name]["file"].split("-")[1] for name in ("helper", "another")] == [
        "1.0",
        "1.0",
    ]
    other.run("update")
    assert other.lock["pins"]["python:wheels"]["wheels"]["helper"]["file"].startswith("helper-2.0")
    assert (other.clone / "torch_npu/news.py").exists()


def test_reproduce_tells_whether_two_builds_agree(demo, upstream):
    demo.run()
    assert demo.sha256 in demo.run("reproduce").output
    replace(upstream / "pytorch/generate_code.sh", "echo", 'echo "# $RANDOM$$" > torch_npu/noise.py; echo')
    commit_all(upstream / "pytorch", SUBMODULES["pytorch"])
    demo.run("update", "clone")
    demo.run()
    output = demo.run("reproduce", status=1).output
    assert "\n  torch_npu/noise.py\n" in output
    if shutil.which("diffoscope"):
        assert "noise.py" in (demo.root / "work/reproduce/diffoscope.txt").read_text()


def test_the_manifest_describes_the_wheel(reference, tmp_path):
    manifest = reference.manifest
    assert (manifest["format"], manifest["sha256"]) == (1, reference.sha256)
    assert manifest["patches"] == {
        "op_api_log.yaml": hashlib.sha256((CHECKOUT / "patches/op_api_log.yaml").read_bytes()).hexdigest()
    }
    assert manifest["inputs"]["clone:fetch"]["commit"][:7] in reference.wheel.name
    assert (manifest["values"]["gcc.version"], manifest["box"]["cann"]["version"]) == ("11.2.0", "9.0.0")
    with pytest.raises(Problem, match="format 2"):
        load(write(tmp_path / "manifest.json", json.dumps({**manifest, "format": 2})))
