"""The cache of release 0.2.0, which is taken from this repository's history."""

import shutil

from harness import write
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
