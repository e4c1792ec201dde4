"""Workspaces, locks and caches of release 0.1.0, which is taken from this repository's history."""

import shutil

from harness import Workspace, replace, write

from npubuild.demo.inputs import git

MUL = "third_party/op-plugin/op_plugin/ops/MulKernelNpuOpApi.cpp"
CLONE = "torch_npu/csrc/aten/ops/op_api/CloneKernelOpApi.cpp"
OWN_RECIPE = """
needs: [gcc, cmake]
artifact: {path: out, through: b}
steps: [{name: a, script: own.py}, {name: b, run: 'mkdir -p out; echo made > out/f'}, {name: c, script: own.py}]
"""


def test_a_workspace_is_upgraded_with_nothing_lost(first_release, miniatures, tmp_path):
    ws, as_before = Workspace(tmp_path / "ws", miniatures), {"PYTHONPATH": str(first_release / "src")}
    write(ws.recipe(OWN_RECIPE).with_name("own.py"), "from npubuild import step\n")
    ws.run("clone", env=as_before)
    replace(ws.clone / MUL, "a * b", "a * b + 1")
    replace(ws.clone / CLONE, "}  // namespace at_npu", "}  // mine")
    write(ws.clone / "torch_npu/mine.py", "")
    ws.run("build_torch_npu", "hello", env=as_before)
    assert "antares-test" in (ws.clone / CLONE).read_text()
    write(ws.clone / "dist/mine.whl", "mine")
    in_the_venv = write(ws.root / "work/python/venv/mine", "")
    wheel, pins = ws.wheel.read_bytes(), ws.lock["pins"]
    old_cache, old_lock = (
        shutil.copytree(ws.root / "cache", tmp_path / "old-cache"),
        (ws.root / "npubuild.lock").read_text(),
    )

    result = ws.run("build_torch_npu", "hello")
    for words in ("took the patches out of", "deleted the build folder", "generated files and folders out of"):
        assert words in result.output
    assert (ws.wheel.read_bytes(), ws.lock["pins"]) == (wheel, pins)
    assert "torch_npu:build" in result.ran
    assert [name for name in result.ran if name.startswith(("gcc", "cmake", "hello"))] == []
    assert in_the_venv.exists()
    status = git(ws.clone, "status", "--porcelain", "--ignored", "--ignore-submodules").split("\n")
    assert status == [f"M {CLONE}", "?? torch_npu/mine.py", "!! compile_commands.json"]
    assert git(ws.clone, "submodule", "--quiet", "foreach", "--recursive", "git status -s --ignored").endswith(MUL[22:])
    assert [word in (ws.clone / CLONE).read_text() for word in ("antares-test", "// mine")] == [False, True]
    assert next(ws.root.glob("work/set-aside/*/dist/mine.whl")).read_text() == "mine"
    assert git(ws.clone, "pull") == "Already up to date."
    assert ws.run("build_torch_npu", "hello").ran == []

    # Another machine, with only that release's lock and cache.
    other = Workspace(tmp_path / "other", {**ws.settings, "cache": old_cache, "recipes": ws.root / "recipes"})
    write(other.root / "npubuild.lock", old_lock)
    ran = other.run("clone", "python", "hello", "locked=true").ran
    assert not {"gcc:make", "cmake:make", "hello:b"} & set(ran)


def test_a_variable_that_is_now_only_hashed_builds_no_cached_artifact_again(first_release, ws):
    ws.recipe("artifact: {path: out, through: a}\nsteps: [{name: a, run: 'mkdir -p out; echo $MODE > out/f'}]")
    ws.run("hello", "env=MODE=thorough", env={"PYTHONPATH": str(first_release / "src")})
    assert ws.run("hello").ran == []
    shutil.rmtree(ws.root / "work")
    assert ws.run("hello", "env=MODE=thorough").end_of("hello:a")["verdict"] == "cached"
