"""With default settings, no command reports a success that it has not earned."""

import os
import re
import shutil
import subprocess

import pytest
from harness import CHECKOUT, clone_recursively, members, replace, write
from judge import built_members

from npubuild.demo.inputs import git

OPS = "third_party/op-plugin/op_plugin/ops"
MUL = f"{OPS}/MulKernelNpuOpApi.cpp"
LIBRARY = "torch_npu/lib/libtorch_npu.so"
TEST_ADD = """import torch, torch_npu
def test_add():
    assert (torch.tensor([5.0]).npu() + torch.tensor([2.0]).npu()).tolist() == [7.0]
"""


def test_a_release_has_the_default_patch_only_if_it_is_named(finished):
    assert finished.json()["patches"] == ["op_api_log"]
    result = finished.json("local_version=acme.1")
    assert (result["ok"], result["patches"], result["warnings"]) == (True, [], [])
    assert b"antares-test" not in members(result["wheel"]["path"])[LIBRARY]
    result = finished.json("patches=op_api_log")
    assert b"antares-test" in members(result["wheel"]["path"])[LIBRARY]
    assert result["patches"] == ["op_api_log"]
    assert any("DEBUGGING PATCH" in warning for warning in result["warnings"])
    assert finished.json()["warnings"] == result["warnings"]


@pytest.mark.parametrize("words", [["manylinux=auto"], ["vllm_ascend=v0.13.0"], ["branch=v2.7.1-26.0.0,"]])
def test_other_builds_for_hand_over_leave_the_default_patch_out(demo, words):
    for named, expected in (([], []), (["patches=op_api_log"], ["op_api_log"])):
        result = demo.json("clone:patch", "branch=v2.7.1-26.0.0", *words, *named)
        assert result.get("builds", [result])[0]["patches"] == expected


@pytest.mark.parametrize(
    ("file", "settings", "expected"),
    [("", "", []), ("patches: op_api_log\n", "", ["op_api_log"]), ("", "patches=op_api_log", ["op_api_log"])],
)
def test_the_image_has_only_the_patches_that_are_named(demo, file, settings, expected):
    (line,) = re.findall(r"^RUN (.*build_torch_npu.*)", (CHECKOUT / "Containerfile").read_text(), re.MULTILINE)
    write(demo.root / "run", f'#!/bin/sh\nshift\nexec {" ".join(demo.command)} "$@"\n', 0o755)
    write(demo.root / "npubuild.yaml", (demo.root / "npubuild.yaml").read_text() + file)
    env = os.environ | {"SETTINGS": settings}
    subprocess.run(["sh", "-c", line.replace("build_torch_npu", "clone:patch")], cwd=demo.root, env=env, check=True)
    assert demo.json("clone:patch")["patches"] == expected


def test_changed_tests_are_those_since_the_release_even_after_a_push(finished, tmp_path):
    remote = shutil.copytree(os.path.dirname(finished.settings["repo"]), tmp_path / "remote")
    own = clone_recursively(remote / "pytorch", tmp_path / "own")
    assert "No test has run" in finished.run("test", "--changed", f"source={own}", status=5).output
    git(own, "checkout", "-b", "v2.7.1-26.0.0-my-fix")
    test = write(own / "test/test_mine.py", "def test_mine():\n    assert 1 == 2\n")
    git(own, "add", "--all")
    git(own, "commit", "--message", "a failing test")
    git(own, "push", "origin", "HEAD")
    for words in ([], ["based_on=v2.7.1-26.0.0-my-fix"]):
        assert "1 failed" in finished.run("test", "--changed", *words, status=1).output
    write(test, "import pytest\ndef test_mine():\n    pytest.skip('no NPU')\n")
    assert "Every test was skipped" in finished.run("test", "--changed", status=5).output


def test_a_bisection_skips_only_a_commit_that_does_not_build(finished, tmp_path):
    test, add = write(tmp_path / "test_add.py", TEST_ADD), finished.clone / OPS / "AddKernelNpuOpApi.cpp"
    finished.run("test", "--bisect", test)
    replace(add, "a + b", "a + b + 1")
    assert "1 failed" in finished.run("test", "--bisect", test, status=1).output
    assert "no test has run" in finished.run("test", "--bisect", test, "-k", "nothing", status=128).output
    assert "no test has run" in finished.run("test", "--bisect", tmp_path / "test_gone.py", status=128).output
    replace(add, "a + b + 1", "a + c")
    assert "does not build" in finished.run("test", "--bisect", test, status=125).output


def test_a_step_is_judged_after_the_steps_that_it_comes_after(ws):
    ws.recipe("""
        settings: {word: {help: A word.}}
        steps:
          - {name: a, run: 'echo {{ settings.word }} > a.txt'}
          - {name: b, needs: [], after: [a], inputs: [a.txt], run: cp a.txt b.txt}
        """)
    ws.run("hello", "word=one")
    assert re.search(r"may run +hello:b", ws.run("status", "hello", "word=two").output)
    assert ws.run("hello", "word=two").ran == ["hello:a", "hello:b"]
    assert (ws.root / "work/hello/b.txt").read_text() == "two\n"
    assert ws.run("hello").ran == []


@pytest.mark.parametrize(
    ("script", "line"),
    [
        ("generate_code.sh", "stat -c %s docs/data.txt > torch_npu/size.py"),
        ("generate_code.sh", "find docs/data.txt -printf '%s\\n' > torch_npu/size.py"),
        (
            "torchnpugen/generate.py",
            'import os; write("torch_npu/size.py", f"{os.path.getsize(\'docs/data.txt\')}\\n")',
        ),
    ],
)
def test_a_size_that_a_generator_writes_follows_the_file(finished, script, line):
    write(finished.clone / script, f"{(finished.clone / script).read_text()}{line}\n")
    for size in (3, 40):
        write(finished.clone / "docs/data.txt", "x" * size)
        finished.run("torch_npu")
        assert int(built_members(finished)["torch_npu/size.py"]) == size


def test_a_bug_in_the_short_path_is_shown_and_the_wheel_is_still_right(finished, tmp_path):
    for name in ("src", "recipes", "patches"):
        shutil.copytree(CHECKOUT / name, tmp_path / name)
    module = tmp_path / "src/npubuild/incremental/commands/runner.py"
    write(module, f"{module.read_text()}\nReplayingRunner.run = lambda *_: {{}}['planted']\n")
    replace(finished.clone / MUL, "a * b", "a * b + 1")
    env = {"PYTHONPATH": str(tmp_path / "src")}
    result = finished.run(env=env, has_a_bug=True)
    assert result.has_a_traceback
    assert ("warning" in result.output, "KeyError: 'planted'" in result.output) == (True, True)
    assert finished.python("print(torch.npu.call('mul', torch.tensor([3.0]), torch.tensor([2.0])).tolist())") == "[7.0]"
    replace(finished.clone / MUL, "+ 1", "+ 2")
    with pytest.raises(AssertionError, match="planted"):  # so any other test fails on such a bug
        finished.run("torch_npu", env=env)


def test_the_log_of_an_edit_shows_only_what_ran(finished):
    replace(finished.clone / MUL, "a * b", "a * b + 1")
    finished.run("torch_npu")
    log = finished.log("torch_npu:build")
    assert re.findall(r"^\$ \S*make .* CMakeFiles/(\w+)\.dir/build$", log, re.MULTILINE) == ["torch_npu"]
    assert "up to date: torchair (all that it read is unchanged)" in log


@pytest.mark.parametrize(("limit", "is_warned"), [("-Sn", False), ("-n", True)])
def test_a_low_limit_of_open_files_never_hangs_the_build(finished, limit, is_warned):
    for number in range(90):
        write(finished.clone / OPS / f"More{number}.cpp", f"int more{number};\n")
    limited = ["bash", "-c", f'ulimit {limit} 128; exec "$@"', "bash"]
    result = finished.run("torch_npu", "jobs=80", before=limited, timeout=300)
    assert ("the limit of open files allows only jobs=6" in result.output) == is_warned
    assert b"more89" in built_members(finished)[LIBRARY]
