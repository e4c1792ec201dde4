"""After an edit: nothing missed, nothing lost, and no more work than needed."""

import itertools
import os
import random
import shutil
import subprocess

import pytest
from harness import Workspace, contents_of, members, replace, wait_for, write
from judge import assert_as_upstream

from npubuild.demo.inputs import SUBMODULES, commit_all, git

OPS = "third_party/op-plugin/op_plugin/ops"
YAML = "third_party/op-plugin/op_plugin/config/op_plugin_functions.yaml"
MUL = "print(torch.npu.call('mul', torch.tensor([3.0]), torch.tensor([2.0])).tolist())"
needs_ccache = pytest.mark.skipif(not shutil.which("ccache"), reason="needs ccache")


def figures(result):
    return result.end_of("torch_npu:build")["figures"]


def test_one_edited_file_is_one_compile(finished):
    file = finished.clone / OPS / "MulKernelNpuOpApi.cpp"
    replace(file, "a * b", "a * b +")
    assert "MulKernelNpuOpApi.cpp changed" in finished.run("status").output
    assert "error: expected" in finished.run(status=1).output
    replace(file, "a * b +", "a * b + 1")
    os.utime(file, (1, 1))  # as when an old copy is moved back
    assert figures(finished.run())["compiles"] == 1
    assert not {"the code was generated", "torchair was built"} & set(finished.log("torch_npu:build").splitlines())
    assert finished.python(MUL) == "[7.0]"
    assert list(finished.manifest["local_edits"]) == [f"{OPS}/MulKernelNpuOpApi.cpp"]
    quick = finished.sha256
    finished.run("forget", "torch_npu")
    finished.run()
    assert "torchair was built" in finished.log("torch_npu:build")
    assert finished.sha256 == quick

    assert "MulKernelNpuOpApi.cpp" in finished.run("clean", "--all", status=2).output
    finished.run("save_patch", "mine")
    assert (finished.root / "patches/mine.patch").read_text().count("diff --git") == 1
    finished.run("patches=op_api_log,mine")
    assert finished.sha256 == quick
    git(finished.clone / "third_party/op-plugin", "checkout", ".")
    finished.run()
    assert finished.sha256 == quick
    finished.run("patches=")
    assert finished.python(MUL) == "[6.0]"


def edits_of(tree, chance):
    """Each makes one edit of a kind, with a number that makes it new."""
    operators = itertools.count()

    def add_operator(number):
        name = f"extra{next(operators)}"
        text = (tree / OPS / "AddKernelNpuOpApi.cpp").read_text().replace("op_add", f"op_{name}")
        write(tree / OPS / f"{name}.cpp", text.replace("a + b", f"a + {number}"))
        write(tree / YAML, (tree / YAML).read_text() + f"  - {name}\n")

    def drop_operator(_):
        if (tree / OPS / "NegateKernelNpuOpApi.cpp").exists():
            (tree / OPS / "NegateKernelNpuOpApi.cpp").unlink()
            replace(tree / YAML, "  - negate\n", "")

    def toggle_python(number):
        file = tree / "torch_npu/utils/extra.py"
        file.unlink() if file.exists() else write(file, f"NUMBER = {number}\n")

    def shadow(number):
        header = (tree / OPS / "../utils/op_api_common.h").read_text()
        write(tree / "op_plugin/utils/op_api_common.h", header.replace("src.size < 8", f"src.size < {number}"))

    return [
        lambda number: replace(
            tree / OPS / f"{chance.choice(['Mul', 'Sub'])}KernelNpuOpApi.cpp", "{ return", f"{{ return {number} +"
        ),
        lambda number: replace(tree / "torch_npu/csrc/core/Limits.h", "= ", f"= {number} / 1000 - 1 + "),
        lambda number: replace(
            tree / OPS / "../utils/op_api_common.h",
            "    return left;",
            f"    left.values[15] += {number};\n    return left;",
        ),
        *(add_operator, drop_operator, toggle_python, toggle_python, shadow),
    ]


@pytest.mark.parametrize(
    ("seed", "rounds"), [(0, 2), *(pytest.param(seed, 8, marks=pytest.mark.slow) for seed in (1, 2))]
)
def test_random_edits_always_match_a_clean_build(cloned, seed, rounds):
    chance = random.Random(seed)
    shared = (cloned.clone / OPS / "AddKernelNpuOpApi.cpp").read_text()
    for number in range(10):  # enough for a precompiled header
        write(cloned.clone / OPS / f"Shared{number}.cpp", shared.replace("op_add", f"op_shared{number}"))
    assert figures(cloned.run("torch_npu"))["with_header"]
    edits = edits_of(cloned.clone, chance)
    chance.shuffle(edits)
    for number in range(rounds):
        for edit in edits[number::rounds]:
            edit(chance.randrange(1, 900))
            cloned.run("torch_npu")
        cloned.run("install:wheel")
        assert_as_upstream(cloned)


def test_a_cpp_file_that_another_includes_has_both_compiled(cloned):
    shared = write(cloned.clone / OPS / "Shared.cpp", "static const int kFactor = 1;\n")
    user = cloned.clone / OPS / "MulKernelNpuOpApi.cpp"
    write(user, '#include "Shared.cpp"\n' + user.read_text().replace("a * b", "a * b * kFactor"))
    cloned.run("torch_npu")
    replace(shared, "1", "2")
    assert figures(cloned.run())["compiles"] == 2
    assert cloned.python(MUL) == "[12.0]"


def edit_headers_that_cmake_does_not_scan(ws, cmake):
    """One of torch's, and one among the sources that only torch's includes."""
    ws.run("clone", "python")
    theirs = next(ws.root.glob("work/python/venv/lib/*/site-packages/torch/include/tensor.h"))
    ours = write(ws.clone / "supplied.h", "#define OURS 1\n")
    write(theirs, f"{theirs.read_text()}#include <supplied.h>\n#define THEIRS 1\n")
    source = ws.clone / OPS / "MulKernelNpuOpApi.cpp"
    replace(source, "a * b", "OURS * 10 + THEIRS")
    every = figures(ws.run(f"cmake={cmake}"))["compiles"]
    assert not any(str(theirs.parent) in path.read_text() for path in ws.tree.glob("build/**/*depend.make"))
    replace(ours, "1", "2")
    assert figures(ws.run())["compiles"] < every
    assert ws.python(MUL) == "[21.0]"
    replace(theirs, "THEIRS 1", "THEIRS 2")
    replace(ws.clone / OPS / "SubKernelNpuOpApi.cpp", "a - b", "a - b + 0")
    ws.run()
    assert ws.python(MUL) == "[22.0]"
    replace(theirs, "THEIRS 2", "THEIRS 3")
    assert "tensor.h changed" in ws.run().output
    assert ws.python(MUL) == "[23.0]"
    replace(source, "* 10", "* 100")
    assert figures(ws.run())["compiles"] == 1


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
def test_headers_that_cmake_does_not_scan_leave_no_stale_object(cloned):
    edit_headers_that_cmake_does_not_scan(cloned, "system")


def test_no_stale_generated_code_reaches_the_wheel(finished):
    first = finished.sha256
    replace(finished.clone / YAML, "  - sub", "  -sub")
    output = finished.run("torch_npu", status=1).output
    assert "ValueError: not an operator" in output
    assert f'File "{finished.clone}/torchnpugen/generate.py", line' in output
    replace(finished.clone / YAML, "  -sub", "  - sub")
    replace(finished.clone / OPS / "SubKernelNpuOpApi.cpp", "a - b", "b - a")
    finished.run("torch_npu")
    generated = finished.tree / "torch_npu/csrc/aten/RegisterNPU.cpp"
    generated.chmod(0o644)
    replace(generated, "return left;", "return right;")
    replace(finished.tree / OPS / "MulKernelNpuOpApi.cpp", "a * b", "a / b")
    write(finished.tree / "torch_npu/stray.py", "")
    replace(finished.clone / OPS / "SubKernelNpuOpApi.cpp", "b - a", "a - b")
    finished.run("install:wheel")
    assert finished.sha256 == first


def test_changes_made_during_the_build_are_not_missed(demo, upstream):
    pause = f"touch {demo.root}/paused; until [ -e {demo.root}/go ]; do sleep 0.05; done\n"
    write(upstream / "Tensorpipe/build.sh", pause + (upstream / "Tensorpipe/build.sh").read_text())
    commit_all(upstream / "Tensorpipe", {})
    commit_all(upstream / "pytorch", SUBMODULES["pytorch"])
    run = demo.start()
    wait_for((demo.root / "paused").exists)
    replace(demo.clone / OPS / "MulKernelNpuOpApi.cpp", "a * b", "a * b + 1")
    write(demo.clone / "torch_npu/late.py", "")
    write(demo.root / "go", "")
    assert run.wait() == 0
    demo.run()
    assert (demo.python(MUL), "torch_npu/late.py" in members(demo.wheel)) == ("[7.0]", True)


def test_a_checkout_of_ones_own_is_patched_only_when_asked(demo, tmp_path):
    own = tmp_path / "own"
    subprocess.run(["git", "clone", "--quiet", demo.settings["repo"], own], check=True)
    assert "inside the sources" in demo.run(f"source={own}", f"cache={own}/cache", status=2).output
    assert "git submodule update" in demo.run(f"source={own}", status=1).output
    git(own, "-c", "protocol.file.allow=always", "submodule", "update", "--init", "--recursive")
    replace(own / OPS / "MulKernelNpuOpApi.cpp", "a * b", "a * b + 1")
    write(own / "build/precious", "")
    before = contents_of(own)
    demo.run()
    assert demo.python(f"torch.tensor([1.0]).npu().clone(); {MUL}") == "[7.0]"
    demo.run("patches=op_api_log")
    assert demo.python("torch.tensor([1.0]).npu().clone()") == "antares-test"
    demo.run("clone", "patches=")
    demo.run("clean", "--all")
    assert contents_of(own) == before


@needs_ccache
def test_a_warm_cache_spares_the_compiles_of_a_new_workspace(demo, upstream):
    write(upstream / "pytorch/NEWS", "")
    commit_all(upstream / "pytorch", SUBMODULES["pytorch"])
    result = demo.run("torch_npu")
    assert not {"gcc:make", "cmake:make"} & set(result.ran)
    assert figures(result)["compiles"] - figures(result)["cache_hits"] == 1  # the one that holds the version


def test_a_shared_cache_is_safe_while_others_use_it(tmp_path, miniatures, reference):
    both = [Workspace(tmp_path / name, {**miniatures, "cache": tmp_path / "cache"}) for name in "ab"]
    assert [run.wait() for run in [ws.start() for ws in both]] == [0, 0]
    assert both[0].sha256 == both[1].sha256 == reference.sha256
    unused, foreign = (write(tmp_path / "cache/downloads" / name / "file", "") for name in ("0" * 64, "mine"))
    write(unused.parent.with_name(f".{unused.parent.name}.lock"), "")
    both[0].run("cache", "--prune")
    assert unused.exists()
    assert "artifacts  2 entries" in both[0].run("cache", "--prune", "--all").output
    assert (unused.exists(), foreign.exists()) == (False, True)
    assert both[0].run().ran == []
