"""Workspaces, caches and recipes of commit d039e07, which is taken from this repository's history."""

import re
import shutil
import subprocess
import sys

import pytest
import yaml
from harness import Workspace, replace, write
from judge import assert_as_upstream

MUL = "third_party/op-plugin/op_plugin/ops/MulKernelNpuOpApi.cpp"


def test_only_its_toolchains_are_trusted(demo, second_release):
    shutil.rmtree(demo.root / "cache/ccache", ignore_errors=True)
    demo.run("clone")
    write(demo.clone / MUL, '#if __has_include("new.h")\n#include "new.h"\n#endif\n' + (demo.clone / MUL).read_text())
    old = {"PYTHONPATH": str(second_release / "src")}
    demo.run("torch_npu", env=old)
    write(demo.clone / "new.h", "int seen_only_now = 1;\n")
    demo.run("torch_npu", env=old)  # this wheel is wrong, and it is in the cache

    result = demo.run("torch_npu")
    assert not [name for name in result.ran if name.endswith(":make")]
    assert result.end_of("torch_npu:build")["figures"]["cache_hits"] == 0
    assert "taken from the cache" not in demo.log("torch_npu:build")
    assert_as_upstream(demo)


def test_a_copy_of_its_recipe_for_torch_npu_still_takes_its_short_path(demo, second_release):
    own = demo.root / "own"
    for name in ("torch_npu", "common"):
        shutil.copytree(second_release / "recipes" / name, own / name)
    shutil.copy(second_release / "recipes/torch_npu.yaml", own)
    demo.run("torch_npu", f"recipes={own}")
    replace(demo.clone / MUL, "a * b", "a * b + 1")
    result = demo.run("torch_npu")
    assert "only C++ and Python files changed" in result.output
    assert "running upstream's script" not in demo.log("torch_npu:build")
    assert result.end_of("torch_npu:build")["figures"]["compiles"] == 1
    assert_as_upstream(demo)


def test_every_import_that_it_documents_works(second_release):
    names = re.findall(r'^    "(\w+)",$', (second_release / "src/npubuild/api.py").read_text(), re.MULTILINE)
    assert len(names) == 39
    code = f"""
from npubuild.api import *
{", ".join(names)}
from npubuild.api import {", ".join(names)}
from npubuild import errors, step
from npubuild.errors import Problem as released
from npubuild.job import Job
from npubuild.kinds.base import Kind
assert released is errors.Problem is Problem
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.fixture(scope="module")
def made_by_it(tmp_path_factory, miniatures, second_release):
    """A workspace in which that release has built the wheel and made a bundle."""
    ws, old = Workspace(tmp_path_factory.mktemp("old"), miniatures), {"PYTHONPATH": str(second_release / "src")}
    # npubuild's own wheels would come from an index.
    write(second_release / "requirements.txt", "")
    ws.run("build_torch_npu", "patches=none", env=old)
    ws.run("bundle", "all.tar", env=old | {"PIP_NO_INDEX": "1"})
    ws.old_lock, ws.old_sha256 = (ws.root / "npubuild.lock").read_text(), ws.sha256
    ws.old_cache = shutil.copytree(ws.root / "cache", tmp_path_factory.mktemp("old-cache") / "cache")
    return ws


def test_its_workspace_opens_whole(made_by_it):
    result = made_by_it.run("build_torch_npu")
    assert "patches=none" in result.output
    assert not {"gcc:make", "cmake:make"} & set(result.ran)
    # It runs once more, to look for files in LFS, but the sources come from the cache.
    assert " fetch " not in made_by_it.log("clone:fetch")
    assert (made_by_it.sha256, made_by_it.lock) == (made_by_it.old_sha256, yaml.safe_load(made_by_it.old_lock))
    assert made_by_it.run("build_torch_npu").ran == []
    for run in made_by_it.runs():
        made_by_it.run("report", run.name)


def test_its_lock_gives_the_same_wheel_from_its_cache(made_by_it, miniatures, tmp_path):
    other = Workspace(tmp_path, {**miniatures, "cache": made_by_it.old_cache})
    write(other.root / "npubuild.lock", made_by_it.old_lock)
    assert not {"gcc:make", "cmake:make"} & set(other.run("build_torch_npu", "locked=true").ran)
    assert other.sha256 == made_by_it.old_sha256


def test_its_bundle_gives_the_same_wheel(made_by_it, miniatures, tmp_path):
    other = Workspace(tmp_path, miniatures)
    other.run("build_torch_npu", f"bundle={made_by_it.root}/all.tar", "locked=true")
    assert other.sha256 == made_by_it.old_sha256
