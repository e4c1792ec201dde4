"""Workspaces, locks, caches and bundles of releases 0.2.0 and 0.3.0, which are taken from this repository's history."""

import json
import re
import shutil

import pytest
import yaml
from harness import Workspace, replace, write
from judge import assert_as_upstream

MUL = "third_party/op-plugin/op_plugin/ops/MulKernelNpuOpApi.cpp"


@pytest.fixture(scope="module", params=["second_release", "third_release"])
def made_by_it(tmp_path_factory, miniatures, request):
    """A workspace in which that release has built the wheel and made a bundle."""
    release = request.getfixturevalue(request.param)
    ws, old = Workspace(tmp_path_factory.mktemp("old"), miniatures), {"PYTHONPATH": str(release / "src")}
    # npubuild's own wheels would come from an index.
    write(release / "requirements.txt", "")
    ws.run("build_torch_npu", "patches=none", env=old)
    ws.run("bundle", "all.tar", env=old | {"PIP_NO_INDEX": "1"})
    ws.old_lock, ws.old_sha256 = (ws.root / "npubuild.lock").read_text(), ws.sha256
    ws.old_cache = shutil.copytree(ws.root / "cache", tmp_path_factory.mktemp("old-cache") / "cache")
    return ws


def test_its_workspace_opens_whole(made_by_it):
    result = made_by_it.run("build_torch_npu")
    assert "patches=none" in result.output
    assert not {"gcc:make", "cmake:make"} & set(result.ran)
    # After 0.2.0 it runs once more, to look for files in LFS, but the sources come from the cache.
    assert "clone:fetch" not in result.ran or " fetch " not in made_by_it.log("clone:fetch")
    assert (made_by_it.sha256, made_by_it.lock) == (made_by_it.old_sha256, yaml.safe_load(made_by_it.old_lock))
    assert made_by_it.run("build_torch_npu").ran == []
    for run in made_by_it.runs():
        made_by_it.run("report", run.name)


def test_its_lock_gives_the_same_wheel_from_its_cache(made_by_it, miniatures, tmp_path):
    other = Workspace(tmp_path, {**miniatures, "cache": made_by_it.old_cache})
    write(other.root / "npubuild.lock", made_by_it.old_lock)
    assert not {"gcc:make", "cmake:make"} & set(other.run("build_torch_npu", "locked=true").ran)
    assert other.sha256 == made_by_it.old_sha256


def test_its_lock_is_not_passed_by_a_setting_that_it_does_not_know(made_by_it, miniatures, tmp_path):
    other = Workspace(tmp_path, miniatures)
    write(other.root / "npubuild.lock", made_by_it.old_lock)
    refused = other.run("build_torch_npu", "locked=true", "upstream_args=--enable_lto", status=2)
    assert "locked=true, but the settings would change: upstream_args: none -> --enable_lto" in refused.output
    assert refused.ran == []


def test_its_bundle_gives_the_same_wheel(made_by_it, miniatures, tmp_path):
    other = Workspace(tmp_path, miniatures)
    other.run("build_torch_npu", f"bundle={made_by_it.root}/all.tar", "locked=true")
    assert other.sha256 == made_by_it.old_sha256


def test_the_last_builds_state_of_0_3_0_is_merged_and_its_objects_are_kept(demo, third_release):
    demo.run("torch_npu", "ccache=false", env={"PYTHONPATH": str(third_release / "src")})
    own = demo.tree / "build/npubuild"
    old_wheel = json.loads((own / "last-wheel.json").read_text())
    demo.run("status")
    assert json.loads((own / "last-build.json").read_text())["wheel"]["sha256"] == old_wheel["sha256"]
    assert sorted(path.name for path in own.glob("*.json")) == ["last-build.json"]
    assert list(demo.root.glob("work/.npubuild/tmp/*.saw")) == []

    replace(demo.clone / MUL, "a * b", "a * b + 1")
    result = demo.run("torch_npu")
    assert not {"gcc:make", "cmake:make"} & set(result.ran)
    # A generated source is executable, which the state of its path did not say in that release.
    compiled = re.findall(r"^Building object \S*/(\S+)\.o$", demo.log("torch_npu:build"), re.MULTILINE)
    assert sorted(compiled) == ["MulKernelNpuOpApi.cpp", "RegisterNPU.cpp"]
    # The third is the object of `_C`: its debug data could depend on the times of torch's headers.
    assert result.end_of("torch_npu:build")["figures"]["compiles"] == 3
    assert not (demo.root / "work/set-aside").exists()
    assert_as_upstream(demo)
