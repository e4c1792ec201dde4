import os
import shutil
import subprocess

import pytest
from harness import replace, write
from servers import serving

from npubuild.demo.inputs import BRANCH, SUBMODULES, commit_all, git
from npubuild.sources.repository import absolute_url

NESTED = "third_party/torchair/torchair/third_party/secure_c/bounds.cpp"
OPERATOR = "third_party/op-plugin/op_plugin/ops/AddKernelNpuOpApi.cpp"


def head(ws):
    return git(ws.clone, "rev-parse", "HEAD")


def advance(upstream, name="NEWS"):
    write(upstream / "pytorch" / name, "new\n")
    return commit_all(upstream / "pytorch", SUBMODULES["pytorch"])


def test_the_clone_is_shallow_and_whole_and_stays_on_its_commit_until_update(demo, upstream):
    first = advance(upstream)
    demo.run("clone")
    assert git(demo.clone, "rev-list", "--count", "HEAD") == "1"
    assert (demo.clone / NESTED).exists()
    assert not any((demo.clone / "third_party/torch-mlir").iterdir())
    second = advance(upstream, "LATER")
    demo.run("clean", "clone")
    demo.run("clone")
    assert head(demo) == first
    replace(demo.clone / OPERATOR, "a + b", "b + a")
    assert f"{first[:12]} -> {second[:12]}" in demo.run("update", "clone").output
    demo.run("clone")
    assert (head(demo), (demo.clone / "LATER").exists()) == (second, True)
    assert "b + a" in (demo.clone / OPERATOR).read_text()
    assert (demo.clone / "torch_npu/csrc/aten/ops/op_api/CloneKernelOpApi.cpp").read_text().count("antares-test") == 1


def test_a_tag_a_commit_and_a_short_commit(demo, upstream):
    commits = [advance(upstream, name) for name in "ABCD"]
    git(upstream / "pytorch", "tag", "--annotate", "v26.0.0-pytorch2.7.1", "--message", "a release", commits[0])
    for ref, commit in zip(["v26.0.0-pytorch2.7.1", commits[1], commits[2][:9]], commits, strict=False):
        demo.run("clone:fetch", f"branch={ref}")
        assert (head(demo), git(demo.clone, "status", "--porcelain")) == (commit, "")
    assert "could not find 'nothing'" in demo.run("clone:fetch", "branch=nothing", status=1).output


def test_update_refuses_to_overwrite_an_edit_or_leave_a_commit_behind(demo, upstream):
    demo.run("clone:fetch")
    advance(upstream)
    mine = write(demo.clone / "NEWS", "mine")
    assert "files that you have edited: NEWS" in demo.run("update", "clone", status=1).output
    assert mine.read_text() == "mine"
    git(demo.clone, "add", "NEWS")
    git(demo.clone, "commit", "--message", "mine")
    assert "commits of your own" in demo.run("update", "clone", status=1).output
    assert "commits in ." in demo.run("clean", "clone", status=2).output


def test_a_failed_fetch_goes_on_from_a_mirror_and_damage_is_repaired_offline(demo, upstream, tmp_path):
    shutil.rmtree(demo.root / "cache/git")
    (tmp_path / "mirror").mkdir()
    shutil.move(upstream / "secure_c", tmp_path / "mirror")
    assert "git_mirrors=" in demo.run("clone:fetch", status=1).output
    demo.run("clone:fetch", f"git_mirrors={upstream}={tmp_path}/mirror")
    shutil.rmtree(upstream)
    shutil.rmtree(demo.clone / "third_party/torchair/torchair")
    shutil.rmtree(demo.clone / "third_party/dvm/dvm/.git")
    write(demo.clone / "third_party/dvm/dvm/notes", "mine")
    demo.run("clone:fetch")
    assert (demo.clone / NESTED).exists()
    assert git(demo.clone, "status", "--porcelain") == ""
    assert next(demo.root.glob("work/set-aside/**/notes")).read_text() == "mine"


def test_a_server_that_wants_a_login_fails_without_a_prompt(demo):
    with serving(lambda request: request.send(401, WWW_Authenticate='Basic realm="git"')) as base:
        output = demo.run("clone:fetch", f"repo={base}/private.git", status=1, timeout=60).output
    assert "git-submodule-needs-login" in output


def test_a_fetch_over_http_is_retried_after_a_fault(ws, miniatures):
    faults, root = [502], os.path.dirname(miniatures["repo"])

    def respond(request):
        if faults:
            return request.send(faults.pop())
        path, _, query = request.path.partition("?")
        env = {"GIT_PROJECT_ROOT": root, "GIT_HTTP_EXPORT_ALL": "1", "PATH_INFO": path, "QUERY_STRING": query}
        env |= {"REQUEST_METHOD": request.command, "CONTENT_TYPE": request.headers.get("Content-Type", "")}
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        head, _, body = subprocess.check_output(["git", "http-backend"], input=body, env=env).partition(b"\r\n\r\n")
        return request.send(200, body, Content_Type=head.decode().rpartition("Content-Type: ")[2].split()[0])

    with serving(respond) as base:
        url = base.replace("//", "//me:hunter2-git@")
        ws.recipe(f"steps: [{{name: fetch, git: {{url: '{url}/torchair', ref: {BRANCH}, into: source}}}}]")
        assert "trying again" in ws.run("hello").output
    assert (ws.root / "work/hello/source/third_party/secure_c/bounds.cpp").exists()
    leaks = subprocess.run(
        ["grep", "-rl", "hunter2", "work", "logs", "cache", "npubuild.lock"], cwd=ws.root, capture_output=True
    )
    assert leaks.stdout == b""


@pytest.mark.parametrize(
    ("parent", "expected"),
    [
        ("https://h/a/b.git", "https://h/a/c"),
        ("git@h:a/b.git", "git@h:a/c"),
        ("/a/b", "/a/c"),
        ("file:///a/b", "file:///a/c"),
    ],
)
def test_relative_submodule_urls(parent, expected):
    assert absolute_url(parent, "../c") == expected


def test_clean_spares_a_file_that_git_ignores(demo):
    demo.run("clone:fetch")
    write(demo.clone / "mine.so", "")
    assert "your edits: mine.so" in demo.run("clean", "clone", status=2).output
