"""Workspaces, caches and recipes of commit d039e07, which is taken from this repository's history."""

import shutil

from harness import replace, write
from judge import assert_as_upstream

MUL = "third_party/op-plugin/op_plugin/ops/MulKernelNpuOpApi.cpp"


def test_its_toolchains_serve_and_its_wheels_stages_and_objects_are_not_trusted(demo, second_release):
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


def test_a_copy_of_its_recipe_for_torch_npu_still_builds_and_takes_its_short_path(demo, second_release):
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
