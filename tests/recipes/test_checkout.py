"""The person's checkout: it is only read, all leads back to it, and the manifest and the lock describe it."""

import hashlib
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from harness import Workspace, clone_recursively, contents_of, members, replace, write

from npubuild.core.files import sha256_of
from npubuild.demo.inputs import commit_all, git

PLUGIN = "third_party/op-plugin"
ADD, MUL = (f"{PLUGIN}/op_plugin/ops/{name}KernelNpuOpApi.cpp" for name in ("Add", "Mul"))
CLONE = "torch_npu/csrc/aten/ops/op_api/CloneKernelOpApi.cpp"
LIBRARY = "torch_npu/lib/libtorch_npu.so"


def test_a_commit_in_op_plugin_counts_as_a_local_change_everywhere(cloned):
    pinned = git(cloned.clone / PLUGIN, "rev-parse", "HEAD")
    replace(cloned.clone / MUL, "a * b", "a * b + 1")
    mine = commit_all(cloned.clone / PLUGIN, {})
    edit = write(cloned.clone / "torch_npu/mine.py", "1")
    assert "but its parent pins" not in cloned.run().output  # a commit on top of the pin is a person's work
    locked = {".": cloned.lock["pins"]["clone:fetch"]["commit"], **cloned.lock["pins"]["clone:fetch"]["submodules"]}
    assert cloned.manifest["commits"] == locked | {PLUGIN: mine}
    assert cloned.manifest["local_edits"] == {"torch_npu/mine.py": hashlib.sha256(b"1").hexdigest()}
    refusal = cloned.run("locked=true", status=2).output
    assert f"{PLUGIN} is at {mine[:12]}, and the lock has {pinned[:12]}; torch_npu/mine.py has an" in refusal
    assert f"Reproduced: both wheels have sha256\n  {cloned.sha256}" in cloned.run("reproduce").output

    edit.unlink()
    assert "patches=op_api_log,mine" in cloned.run("save_patch", "mine").output
    assert "+    return each(left, right, [](double a, double b) { return a * b + 1; });" in saved(cloned, "mine")
    cloned.run("clone:patch", "patches=op_api_log,mine")
    assert (cloned.tree / MUL).read_text() == (cloned.clone / MUL).read_text()

    git(cloned.clone, "commit", "--all", "--message", "pin mine")
    git(cloned.clone / PLUGIN, "checkout", "--detach", pinned)
    assert f"{PLUGIN} is at {pinned[:12]}, but its parent pins {mine[:12]}" in cloned.run("clone:patch").output


def saved(ws, name):
    return (ws.root / f"patches/{name}.patch").read_text()


def test_a_refreshed_patch_holds_only_its_own_changes(demo):
    demo.run("clone:patch")
    replace(demo.clone / MUL, "a * b", "a * b + 1")
    write(demo.clone / "torch_npu/新 empty.py", "")
    demo.run("save_patch", "first")
    replace(demo.clone / CLONE, "}  // namespace at_npu", "}  // mine")
    demo.run("clone:patch", "patches=op_api_log,first")
    demo.run("save_patch", "second")
    assert (MUL in saved(demo, "second"), "antares" in saved(demo, "second")) == (False, False)

    (demo.clone / "torch_npu/新 empty.py").unlink()
    replace(demo.clone / MUL, "+ 1", "+ 2")
    output = demo.run("clone:patch", "patches=op_api_log,first,second", status=1).output
    assert f"{demo.clone / MUL}:5: your edit conflicts with the patch first.patch" in output
    assert "Its earlier version is in work/set-aside" in demo.run("save_patch", "first").output
    assert CLONE not in saved(demo, "first")
    for folder in (demo.clone, demo.clone / PLUGIN):
        git(folder, "checkout", ".")
    demo.run("clone:patch")
    assert ("+ 2" in (demo.tree / MUL).read_text(), (demo.tree / "torch_npu/新 empty.py").exists()) == (True, True)
    assert "// mine" in (demo.tree / CLONE).read_text()


def test_a_patch_from_a_checkout_of_ones_own_has_the_commits_that_no_remote_has(demo, tmp_path):
    own = clone_recursively(demo.settings["repo"], tmp_path / "own")
    replace(own / MUL, "a * b", "a * b + 1")
    replace(own / CLONE, "}  // namespace at_npu", "}  // mine")
    for folder in (own / PLUGIN, own):
        git(folder, "commit", "--all", "--message", "mine")
    demo.run("clone:patch", f"source={own}")
    demo.run("save_patch", "mine")
    demo.run("clone:patch", "source=", "patches=mine")
    assert [(demo.tree / name).read_text() for name in (MUL, CLONE)] == [
        (own / name).read_text() for name in (MUL, CLONE)
    ]


def test_the_build_tree_is_never_taken_for_the_checkout(finished, tmp_path):
    replace(finished.tree / MUL, "a * b", "in the wrong tree")
    write(finished.tree / "notes.txt", "mine")
    replace(finished.clone / ADD, "a + b", "b + a")
    assert "2 file(s) were changed in the build tree" in finished.run("torch_npu").output
    [shelf] = finished.root.glob("work/set-aside/*")
    assert ("in the wrong tree" in (shelf / MUL).read_text(), (shelf / "notes.txt").read_text()) == (True, "mine")
    assert (finished.tree / MUL).read_text() == (finished.clone / MUL).read_text()

    own = clone_recursively(finished.settings["repo"], tmp_path / "own")
    write(own / ".git/info/exclude", "compile_commands.json\n")
    assert "skipping the generators" in finished.run("torch_npu", f"source={own}", "patches=op_api_log").output
    assert str(own / MUL) in (own / "compile_commands.json").read_text()


def test_locked_holds_a_checkout_of_ones_own_to_the_commits_that_the_lock_has(demo, tmp_path):
    own = clone_recursively(demo.settings["repo"], tmp_path / "own")
    demo.run("clone:patch", f"source={own}")
    demo.run("clone:patch", "locked=true")
    commit_all(own / "third_party/torchair/torchair/third_party/secure_c", {})
    assert "third_party/secure_c is at" in demo.run("clone:patch", "locked=true", status=2).output


def test_the_sources_decide_the_wheel_despite_lost_notes_or_wrong_clocks(finished):
    shutil.rmtree(finished.root / "work/.npubuild")
    finished.run("install:wheel", "patches=none")
    assert b"antares-test" not in members(finished.wheel)[LIBRARY]
    for path in finished.tree.glob("build/**/*.*o"):
        os.utime(path, (time.time() + 600,) * 2)
    replace(finished.clone / ADD, "a + b", "a + b + 1")
    assert "error: add gave" in finished.run(status=1).output

    # That wheel has failed a check, and its manifest says so.
    (wheel,) = finished.root.glob("dist/*.whl")
    assert finished.manifest["sha256"] == sha256_of(wheel)
    assert [check["result"] for check in finished.manifest["checks"]] == ["passed", "passed", "failed"]
    replace(finished.clone / ADD, "a + b + 1", "a + b")
    finished.run()
    passed = finished.manifest
    assert [check["result"] for check in passed["checks"]] == ["passed"] * 3
    Path(f"{wheel}.manifest.json").unlink()
    assert finished.run().ran == []
    assert finished.manifest["checks"] == passed["checks"]


def build_by_hand(checkout, tools):
    env = {
        "PATH": f"{tools}/gcc/bin:{tools}/cmake/bin:{tools}/python/venv/bin:/usr/bin:/bin",
        "CC": "gcc",
        "CXX": "g++",
    }
    python = next(tools.glob("python/venv/bin/python3.*")).name.removeprefix("python")
    subprocess.run(
        ["bash", "ci/build.sh", f"--python={python}"], cwd=checkout, env=env, check=True, capture_output=True
    )


def test_a_checkout_that_was_built_by_hand_gives_the_clean_wheel(demo, reference, tmp_path):
    (tmp_path / "disk").mkdir()
    (demo.root / "work").symlink_to(tmp_path / "disk")
    demo.run("cmake", "python")
    own = clone_recursively(demo.settings["repo"], tmp_path / "own")
    # On other sources, whose generated files stay behind.
    replace(own / "torchnpugen/generate.py", "aten/RegisterNPU.cpp", "aten/RegisterOld.cpp")
    replace(own / PLUGIN / "op_plugin/config/op_plugin_functions.yaml", "  - negate\n", "  - negate\n# more\n")
    build_by_hand(own, tmp_path / "disk")
    git(own, "checkout", "torchnpugen")
    git(own / PLUGIN, "checkout", "op_plugin")
    (tmp_path / "link").symlink_to(own)
    before = contents_of(own)
    assert "left out as an earlier build's output" in demo.run(f"source={tmp_path}/link", "patches=op_api_log").output
    assert demo.sha256 == reference.sha256
    assert contents_of(own) == before
    assert demo.run().ran == []


def test_every_tool_leads_to_the_checkout(cloned):
    replace(cloned.clone / CLONE, "return value;", "return misspelt;")
    place = f"{cloned.clone / CLONE}:15:"
    assert place in cloned.run("build_type=debug", status=1).output
    assert json.loads(cloned.run("explain", "--json").output)["first_error"][0].startswith(place)
    replace(cloned.clone / CLONE, "misspelt", "value")

    entries = {entry["file"]: entry for entry in json.loads((cloned.clone / "compile_commands.json").read_text())}
    assert all(Path(file).is_relative_to(cloned.clone) and Path(file).exists() for file in entries)
    entry = entries[str(cloned.clone / CLONE)]
    headers = subprocess.check_output(f"{entry['command']} -MM", shell=True, cwd=entry["directory"], text=True)
    assert f"{cloned.clone}/{PLUGIN}/op_plugin/utils/op_api_common.h" in headers
    assert f"{cloned.tree}/torch_npu/csrc/aten/NPUOpApiNativeFunctions.h" in headers

    if not shutil.which("gdb"):
        pytest.skip("needs gdb")
    cloned.run()
    library = next(cloned.root.glob(f"work/python/venv/lib/*/site-packages/{LIBRARY}"))
    said = cloned.run("exec", "--", "gdb", "-batch", "-ex", "list op_mul", "-ex", "info source", library).output
    assert f"Located in {cloned.clone / MUL}" in said


def test_a_users_recipe_finds_the_patched_sources_in_clone_tree(demo):
    demo.recipe(
        f"steps: [{{name: a, run: 'grep antares {{{{ clone.tree }}}}/{CLONE}; git -C {{{{ clone.tree }}}} log'}}]"
    )
    demo.run("hello")
    assert git(demo.clone, "rev-parse", "HEAD") in demo.log("hello:a")


def test_a_pull_request_is_built_with_its_releases_gcc(demo, upstream, tmp_path):
    top = upstream / "pytorch"
    replace(top / "requirements.txt", "2.7.1", "2.9.0")
    git(top, "commit", "--all", "--message", "2.9")
    for ref in ("refs/heads/v2.9.0-26.0.0", "refs/heads/fix/v2.9.0-26.0.0-add", "refs/pull/7/head"):
        git(top, "update-ref", ref, "HEAD")

    def gcc_for(ws, *words):
        ws.recipe("needs: [clone]\nsteps: [{name: a, run: 'echo gcc={{ release.gcc }}'}]")
        output = ws.run("hello", *words).output
        return ws.log("hello:a").splitlines()[-2], "pass based_on=v2.9.0" in output

    assert gcc_for(demo, "branch=fix/v2.9.0-26.0.0-add") == ("gcc=13.3.0", False)
    assert gcc_for(demo, "branch=pull/7/head") == gcc_for(demo) == ("gcc=13.3.0", False)
    fresh = Workspace(tmp_path / "fresh", demo.settings)
    assert gcc_for(fresh, "branch=pull/7/head") == ("gcc=11.2.0", True)
    assert gcc_for(fresh, "based_on=v2.9.0") == ("gcc=13.3.0", False)
    assert gcc_for(fresh, "branch=v2.7.1-26.0.0")[0] == "gcc=11.2.0"
