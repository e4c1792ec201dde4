"""What the real source has taught, on the miniature's branches, built by real CMake and real setuptools."""

import shutil

import pytest
from harness import replace, write
from judge import assert_as_upstream, built_members, with_real_tools

from npubuild.demo.inputs import git

pytestmark = pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
OPS = "third_party/op-plugin/op_plugin/ops"
LIBRARY = "torch_npu/lib/libtorch_npu.so"
PLAINLY = "Retrying with plain ci/build.sh"


def build(ws, *words):
    result = ws.run("torch_npu", *words)
    assert PLAINLY not in result.output
    return result.end_of("torch_npu:build")["figures"]


def ran_the_script(ws):
    return "running upstream's script" in ws.log("torch_npu:build")


def test_the_traps_of_the_newer_branches(demo):
    demo.configure(branch="v2.7.1-26.1.0")
    with_real_tools(demo)
    build(demo)
    assert "torch_npu/lib/libtensorpipe.so" in built_members(demo)

    replace(demo.clone / OPS / "MulKernelNpuOpApi.cpp", "a * b", "a * b + 1")
    assert (build(demo)["compiles"], ran_the_script(demo)) == (1, False)
    write(demo.clone / "torch_npu/utils/__init__.py", "ANSWER = 42\n")
    assert (build(demo)["compiles"], ran_the_script(demo)) == (0, False)

    write(demo.clone / OPS / "New.cpp", "int new_function() { return 1; }\n")
    assert build(demo)["compiles"] == 1
    assert b"fused_by_dvm" in built_members(demo)[LIBRARY]

    replace(demo.clone / OPS / "atb/PagedAttention.cpp", "int heads)", "int heads, int size)")
    build(demo)
    assert b"int size" in built_members(demo)["torch_npu/include/torch_npu/csrc/aten/AtbOpsInterface.h"]
    assert_as_upstream(demo)


def test_makes_functions_in_the_flags(demo):
    demo.configure(branch="v2.7.1-7.3.0", jobs="1")
    with_real_tools(demo)
    shared = (demo.clone / OPS / "AddKernelNpuOpApi.cpp").read_text()
    for number in range(10):
        where = f"const char *at{number} = __FILE__ __FILENAME__;\n"
        write(demo.clone / OPS / f"Shared{number}.cpp", f"#include <cstddef>\n{where}")
    for number in range(6):  # with the others they are enough for a header, but torch's expands __FILE__
        write(demo.clone / OPS / f"WithTorch{number}.cpp", shared.replace("op_add", f"op_shared{number}"))
    assert build(demo)["with_header"] == 10
    assert f"{OPS}/Shared3.cppShared3.cpp".encode() in built_members(demo)[LIBRARY]
    assert_as_upstream(demo)

    assert (build(demo, "debug_files=Shared3.cpp")["compiles"], ran_the_script(demo)) == (1, False)
    assert b".debug_info" in built_members(demo)[LIBRARY]


def test_when_npubuilds_own_way_fails_the_plain_script_runs_once(cloned):
    cloned.configure(cmake="system")
    # Upstream's make reaches a target through two more makes, and npubuild's through none.
    needs_plain_make = 'add_custom_command(TARGET torch_npu POST_BUILD COMMAND test "$(MAKELEVEL)" = 2)\n'
    write(cloned.clone / "CMakeLists.txt", (cloned.clone / "CMakeLists.txt").read_text() + needs_plain_make)
    assert cloned.run("torch_npu").output.count(PLAINLY) == 1
    assert cloned.log("torch_npu:build").count("$ bash ci/build.sh") == 2
    assert_as_upstream(cloned)


@pytest.mark.parametrize("error", ["int broken(", '#include "nowhere.h"'])
def test_an_error_in_a_source_is_not_tried_again(cloned, error):
    write(cloned.clone / OPS / "Broken.cpp", error + "\n")
    output = cloned.run("torch_npu", status=1).output
    assert "Broken.cpp:1" in output
    assert PLAINLY not in output


def test_an_unknown_build_system_gets_the_compiler_cache(cloned):
    elsewhere = '(ROOT / "other").mkdir(exist_ok=True)\n    run(cmake, ROOT, *'
    replace(cloned.clone / "setup.py", "run(cmake, ROOT, *", elsewhere)
    replace(cloned.clone / "setup.py", 'cwd=ROOT / "build")', 'cwd=ROOT / "other")')
    assert "does not know this build system" in cloned.run("torch_npu").output
    replace(cloned.clone / OPS / "MulKernelNpuOpApi.cpp", "a * b", "a * b + 1")
    figures = build(cloned)
    assert figures["compiles"] - figures["cache_hits"] == 1
    assert_as_upstream(cloned)


def test_a_development_branch_draws_no_warning(demo, upstream):
    git(upstream / "pytorch", "branch", "v2.7.1", "v2.7.1-26.1.0")
    assert "version matrix" not in demo.run("clone", "branch=v2.7.1").output


def test_a_crash_in_the_import_shows_where_it_happened(cloned):
    replace(
        cloned.clone / "torch_npu/csrc/InitNpuBindings.cpp",
        "{ return PyModule_Create",
        "{ raise(11); return PyModule_Create",
    )
    replace(cloned.clone / "torch_npu/csrc/InitNpuBindings.cpp", "<Python.h>", "<Python.h>\n#include <csignal>")
    output = cloned.run("verify:import", status=1).output
    assert "Python was killed by SIGSEGV in `from torch_npu import _C`" in output
    assert "torch_npu/__init__.py:8" in output
