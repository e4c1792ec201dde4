"""A cache that is shared or read-only."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from harness import CHECKOUT, Workspace, clone_recursively, contents_of, write

GROUP = 5000
SYSTEM_PYTHON = "/usr/bin/python3"
can_mount = pytest.mark.skipif(subprocess.run(["unshare", "-r", "-m", "true"]).returncode != 0, reason="needs mounts")


@can_mount
def test_a_read_only_cache_serves_what_it_has(tmp_path, miniatures, reference):
    cache = shutil.copytree(reference.root / "cache", tmp_path / "cache", ignore=shutil.ignore_patterns("stages"))
    write(next(cache.glob("wheels/*/*.whl")), "damaged")
    before = contents_of(cache)
    ws = Workspace(tmp_path / "ws", {**miniatures, "cache": cache})
    write(ws.root / "npubuild.lock", (reference.root / "npubuild.lock").read_text())
    read_only = ["unshare", "-r", "-m", "sh", "-ec", 'mount --bind -o ro "$0" "$0"; exec "$@"', cache]
    result = ws.run(before=read_only)
    assert not {"gcc:make", "cmake:make"} & set(result.ran)
    assert " fetch " not in ws.log("clone:fetch")
    if shutil.which("ccache"):
        assert result.end_of("torch_npu:build")["figures"]["cache_hits"]
    assert ws.sha256 == reference.sha256
    assert ws.run(before=read_only).ran == []
    assert "is read-only" in ws.run("cache", "--prune", "--all", before=read_only).output
    assert contents_of(cache) == before


@pytest.fixture
def public():
    """A folder that other users can enter, with a copy of npubuild and its packages that the system's Python runs."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        for part in ("src", "recipes", "patches"):
            shutil.copytree(CHECKOUT / part, folder / part)
        subprocess.run([SYSTEM_PYTHON, "-m", "venv", "--without-pip", folder / "venv"], check=True)
        site = next(folder.glob("venv/lib/*/site-packages"))
        packages = [sys.executable, "-m", "pip", "--python", folder / "venv/bin/python", "install", "-q"]
        subprocess.run([*packages, "-r", CHECKOUT / "requirements.txt"], check=True, capture_output=True)
        write(site / "npubuild.pth", f"{folder}/src")
        yield folder


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_two_users_of_a_group_share_a_cache(public):
    python = public / "venv/bin/python"
    prepare = "import json, pathlib, sys; from npubuild.demo.inputs import make_inputs; "
    prepare += "print(json.dumps(make_inputs(pathlib.Path(sys.argv[1]))))"
    (public / "inputs").mkdir()
    settings = json.loads(subprocess.check_output([python, "-c", prepare, public / "inputs"]))
    cache = public / "cache"
    cache.mkdir()
    os.chown(cache, 0, GROUP)
    cache.chmod(0o775)

    def workspace_of(user):
        ws = Workspace(public / str(user), {**settings, "cache": cache, "ignore_checks": "disk"})
        ws.command = ["setpriv", f"--reuid={user}", f"--regid={user}", f"--groups={GROUP}", "env", f"HOME={ws.root}"]
        ws.command += [python, "-m", "npubuild"]
        os.chown(ws.root, user, user)
        return ws

    first, second = workspace_of(1001), workspace_of(1002)
    first.run()
    result = second.run()
    assert second.sha256 == first.sha256
    assert "damaged" not in result.output
    assert "the cache has the wheel" in result.output
    assert {entry.stat().st_uid for entry in cache.glob("git/[!.]*")} == {1001}
    assert not (second.root / "work/.npubuild/cache").exists()

    # The second user can replace the first one's entries, and build from a checkout of a third.
    for pack in cache.glob("git/*/objects/pack/*.pack"):
        pack.write_bytes(pack.read_bytes()[:-30] + bytes(30))
    second.run("clean", "clone")
    assert "is damaged, so it is fetched again" in second.run("clone").output
    source = clone_recursively(settings["repo"], public / "roots-checkout")
    write(source / "torch_npu/csrc/core/More.cpp", "int more;\n")
    figures = second.run(f"source={source}").end_of("torch_npu:build")["figures"]
    assert 0 < figures["cache_hits"] < figures["compiles"]
    assert "Freed" in first.run("cache", "--prune", "--all").output


@pytest.mark.parametrize("open_to_all", [".", "artifacts", "artifacts/hello-*"])
def test_nothing_is_taken_from_a_folder_that_everyone_can_write_to(tmp_path, open_to_all):
    cache, verdicts = tmp_path / "cache", []
    for name in ("first", "trusting", "wary"):
        if name == "wary":
            next(cache.parent.glob(os.path.normpath(f"cache/{open_to_all}"))).chmod(0o1777)
        ws = Workspace(tmp_path / name, {"cache": cache})
        ws.recipe("artifact: {path: out, through: a}\nsteps: [{name: a, run: 'mkdir -p out; echo made > out/f'}]")
        verdicts.append(ws.run("hello").end_of("hello:a")["verdict"])
    assert verdicts == ["done", "cached", "done"]
