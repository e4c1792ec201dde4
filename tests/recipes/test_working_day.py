"""Working on op-plugin, and settings that must not surprise."""

import json
import os
import subprocess

import pytest
from harness import Workspace, clone_recursively, contents_of, members, replace, write

from npubuild.ascend import changed_tests
from npubuild.demo import inputs
from npubuild.demo.inputs import git

MUL = "op_plugin/ops/MulKernelNpuOpApi.cpp"
TEST_MUL = """import torch, torch_npu
def test_mul():
    assert torch.npu.call("mul", torch.tensor([2.0]), torch.tensor([3.0])).tolist() == [6.0]
"""


def commit(folder, message):
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "-m", message)
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture
def op_plugin(demo, tmp_path):
    return clone_recursively(os.path.dirname(demo.settings["repo"]) + "/op-plugin", tmp_path / "my op-plugin")


@pytest.fixture
def source(demo, tmp_path):
    return clone_recursively(demo.settings["repo"], tmp_path / "mine")


def test_a_lone_op_plugin_is_built_in_place_of_the_submodule(demo, op_plugin):
    replace(op_plugin / MUL, "a * b", "a * c")
    write(op_plugin / "test/test_base_ops/test_mul.py", TEST_MUL)
    failed = demo.run(f"op_plugin_source={op_plugin}", "--json", status=1)
    assert (f"{op_plugin / MUL}:5:" in failed.output, "but its parent pins" in failed.output) == (True, False)
    assert json.loads(failed.output[failed.output.index('{\n  "ok"') :])["failed"]["step"] == "torch_npu:build"
    replace(op_plugin / MUL, "a * c", "b * a")
    before = contents_of(op_plugin)
    tested = demo.run("test", "--changed", cwd=op_plugin / "op_plugin").output
    assert ("test_mul.py  for MulKernelNpuOpApi.cpp" in tested, "1 passed" in tested) == (True, True)
    assert contents_of(op_plugin) == before
    assert str(op_plugin / MUL) in [
        each["file"] for each in json.loads((op_plugin / "compile_commands.json").read_text())
    ]
    assert demo.manifest["checkouts"]["third_party/op-plugin"] == str(op_plugin)
    assert f"third_party/op-plugin/{MUL}" in demo.manifest["local_edits"]

    assert demo.run("exec", "python", "-c", "x=1; print(x)").output == "1\n"
    replace(op_plugin / MUL, "b * a", "a * b")
    assert "older than the sources" in demo.run("exec", "true").output
    (op_plugin / "test/test_base_ops/test_mul.py").unlink()
    assert "No test has run." in demo.run("test", "--changed", cwd=op_plugin, status=5).output


def test_a_checkout_that_the_workspace_does_not_build_draws_a_warning(demo, op_plugin, tmp_path):
    def warns(folder, *words):
        return "does not build the checkout" in demo.run("clone", f"workspace={demo.root}", *words, cwd=folder).output

    other = clone_recursively(op_plugin, tmp_path / "other")
    assert warns(op_plugin / "op_plugin", f"op_plugin_source={other}")
    assert (warns(other), warns(demo.clone), warns(op_plugin, "op_plugin_source=.")) == (False, False, False)


def test_gdb_shows_the_lines_of_a_lone_op_plugin(demo, op_plugin):
    demo.run(f"op_plugin_source={op_plugin}", "debug_files=MulKernelNpuOpApi.cpp")
    library = next(demo.root.glob("work/python/venv/lib/*/site-packages/torch_npu/lib/libtorch_npu.so"))
    said = demo.run("exec", "gdb", "-batch", "-ex", "list op_mul", "-ex", "info source", library).output
    assert f"Located in {op_plugin / MUL}" in said


def test_the_wrong_setting_for_op_plugin_names_the_right_one(demo, op_plugin):
    assert "op_plugin_source=" in demo.run("clone", f"source={op_plugin}", status=1).output


def test_changed_files_choose_tests_as_upstream_does():
    plugin = "third_party/op-plugin/"
    names = [
        "custom_ops/test_npu_add_relu",
        "base_ops/test_add_relu",
        "v2r7_ops/test_add_relu",
        "v2r1_ops/test_add_relu",
    ]
    tests = [f"{plugin}test/test_{name}.py" for name in (*names, "base_ops/test_add")]
    tests += [
        f"{plugin}test/core_tests/test_a.py",
        "test/npu/test_b.py",
        "test/optim/test_c.py",
        "test/test_clone_it.py",
    ]

    def chosen(name):
        return [tests.index(test) for test in changed_tests.tests_for([name], tests, "2.7.1")]

    assert chosen(f"{plugin}op_plugin/ops/opapi/AddReluKernelNpuOpApi.cpp") == [0, 2, 5]
    assert (chosen(tests[4]), chosen(tests[3]), chosen("docs/a.md")) == ([4], [], [])
    assert (chosen("torch_npu/optim/x.py"), chosen("torch_npu/csrc/CloneKernelNpu.cpp")) == ([7, 6], [8, 6])


def bisect(ws, folder, good, *words):
    git(folder, "bisect", "start", "HEAD", good)
    command = ["git", "bisect", "run", *ws.command, "test", "--bisect", f"workspace={ws.root}", *words]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert "is the first bad commit" in done.stdout, done.stdout + done.stderr
    assert ("skips it" in done.stdout) == ("git bisect skip" in git(folder, "bisect", "log"))
    return git(folder, "rev-parse", "refs/bisect/bad")


def test_bisecting_op_plugin_skips_a_commit_that_does_not_compile(demo, op_plugin, tmp_path):
    good = git(op_plugin, "rev-parse", "HEAD")
    commit(op_plugin, "harmless")
    replace(op_plugin / MUL, "a * b", "a * c")
    commit(op_plugin, "does not compile")
    replace(op_plugin / MUL, "a * c", "a * b")
    commit(op_plugin, "compiles again")
    replace(op_plugin / MUL, "a * b", "a + b")
    bad = commit(op_plugin, "the fault")
    assert (
        bisect(demo, op_plugin, good, f"op_plugin_source={op_plugin}", write(tmp_path / "test_mul.py", TEST_MUL)) == bad
    )
    assert "git bisect skip" in git(op_plugin, "bisect", "log")


def test_bisecting_torch_npu_builds_each_commits_own_submodule(demo, source, tmp_path):
    inner, good = source / "third_party/op-plugin", git(source, "rev-parse", "HEAD")
    commit(source, "harmless")
    replace(inner / MUL, "a * b", "a + b")
    commit(inner, "the fault")
    bad = commit(source, "a new pin")
    commit(source, "harmless")
    before = contents_of(inner)
    assert bisect(demo, source, good, f"source={source}", write(tmp_path / "test_mul.py", TEST_MUL)) == bad
    assert contents_of(inner) == before


def test_bad_input_ends_a_bisection(demo):
    demo.run("test", "--bisect", "jobs=none", status=128)


def test_a_feature_branch_of_op_plugin_stays_through_an_update(demo, upstream):
    demo.run("clone")
    inner = demo.clone / "third_party/op-plugin"
    write(upstream / "op-plugin/later.txt", "")
    commit(upstream / "op-plugin", "a new pin")
    inputs.commit_all(upstream / "pytorch", inputs.SUBMODULES["pytorch"])
    git(inner, "checkout", "-b", "feature")
    mine = commit(inner, "my operator")
    assert "stays on your own commits" in demo.run("update", "clone").output
    assert ("warning" in demo.run("clone").output, git(inner, "rev-parse", "HEAD")) == (False, mine)


def test_going_back_to_a_release_finds_its_venv(demo):
    demo.run("python")
    mark = write(demo.root / "work/python/venv/mark", "")
    demo.run("python", "branch=v2.12.0-26.1.0")
    assert not mark.exists()
    demo.run("python", "branch=")
    assert (mark.exists(), len(list(mark.parent.glob("lib/*/site-packages/torch-2.7.1*")))) == (True, 1)


def test_a_sparse_checkout_is_built_whole(demo, source):
    git(source, "sparse-checkout", "set", "--no-cone", "/*", "!/docs")
    assert not (source / "docs").exists()
    demo.run("clone:patch", f"source={source}")
    assert (demo.tree / "docs/README.md").exists()
    assert json.loads((demo.tree / ".npubuild/tree.json").read_text())["origin"]["edits"] == {}


def test_install_into_is_remembered_by_its_whole_path(ws, tmp_path):
    ws.recipe("steps: [{name: a, run: 'echo is {{ settings.install_into }}'}]")
    first, second = (write(tmp_path / name / "python", "", 0o755) for name in ("first", "second"))
    ws.run("hello", "install_into=python", env={"PATH": f"{first.parent}:/usr/bin:/bin"})
    assert ws.run("hello", env={"PATH": f"{second.parent}:/usr/bin:/bin"}).ran == []
    assert f"is {first}" in ws.log("hello:a")


def test_a_command_in_a_checkout_never_starts_a_workspace_there(demo, source, op_plugin):
    for checkout in (source, op_plugin):
        assert "no workspace that builds it" in demo.run("clone", cwd=checkout, status=2).output
        assert git(checkout, "status", "--porcelain", "--ignored") == ""
    demo.run("clone", f"source={source}")
    assert "Nothing to do" in demo.run("clone", cwd=source / "ci").output


def test_a_build_from_a_cached_wheel_is_found_from_its_checkout(demo, source, tmp_path):
    demo.run(f"source={source}")
    assert ("branch" in demo.manifest["settings"], demo.manifest["settings"]["patches"]) == (False, [])
    (source / "compile_commands.json").unlink()
    second = Workspace(tmp_path / "far/away", {**demo.settings, "cache": demo.root / "cache"})
    assert "the cache has the wheel" in second.run(f"source={source}").output
    assert str(second.root) in second.run("exec", "which", "python", cwd=source / "ci").output


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("debug_files=a.cpp", "local_version=acme.1"),
        ("build_type=dev", "manylinux=auto"),
        ("local_version=a", "build_type=debug"),
    ],
)
def test_a_release_is_never_mixed_with_development_unasked(ws, miniatures, earlier, later):
    ws.configure(**miniatures)
    ws.recipe("steps: [{name: a, run: ':'}]")
    ws.run("hello", earlier)
    refused = ws.run(later, status=2).output
    assert all(f"{word.partition('=')[0]}=" in refused for word in (earlier, later))


def test_a_branch_that_does_not_exist_changes_no_lock(demo):
    demo.run("clone")
    before = demo.lock
    demo.run("clone", "branch=v2.7.1-26.0.O", status=1)
    assert demo.lock == before


def test_a_lock_brings_the_default_patch_that_was_asked_for_with_source(demo, source, tmp_path):
    demo.run("clone", f"source={source}", "patches=op_api_log")
    second = Workspace(tmp_path / "second", demo.settings)
    write(second.root / "npubuild.lock", (demo.root / "npubuild.lock").read_bytes())
    for words in (["locked=true"], []):
        second.run("clone", f"source={source}", *words)
        assert second.lock["pins"]["clone:patch"] == demo.lock["pins"]["clone:patch"] != {}


def test_a_file_with_a_gbk_name_builds(demo, source):
    name = os.fsdecode("说明".encode("gbk"))
    for path in (f"docs/{name}.md", f"torch_npu/csrc/core/{name}.cpp", f"{name}.txt"):
        write(source / path, "int in_gbk;\n")
    assert not demo.run(f"source={source}").has_a_traceback
    write(source / f"torch_npu/csrc/core/{name}.cpp", "int changed_in_gbk;\n")
    for words in (["status"], ["status", "--json"], [], ["report"], ["support"], ["save_patch", "gbk"]):
        assert not demo.run(*words).has_a_traceback
    assert b"changed_in_gbk" in members(demo.wheel)["torch_npu/lib/libtorch_npu.so"]
    write(source / f"torch_npu/utils/{name}.py", "")
    assert "A file's name is not in UTF-8" in demo.run(status=1).output
