import os
import shutil
import subprocess

import pytest
from harness import contents_of, replace, write
from servers import git_server, serving

from npubuild.demo.inputs import BRANCH, SUBMODULES, commit_all, git
from npubuild.trees.repository import absolute_url

NESTED = "third_party/torchair/torchair/third_party/secure_c/bounds.cpp"
OPERATOR = "third_party/op-plugin/op_plugin/ops/AddKernelNpuOpApi.cpp"


def head(ws):
    return git(ws.clone, "rev-parse", "HEAD")


def advance(upstream, name="NEWS"):
    write(upstream / "pytorch" / name, "new\n")
    return commit_all(upstream / "pytorch", SUBMODULES["pytorch"])


def test_the_clone_stays_on_its_pinned_commit_until_update(demo, upstream):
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
    assert (demo.tree / "torch_npu/csrc/aten/ops/op_api/CloneKernelOpApi.cpp").read_text().count("antares-test") == 1


def test_a_ref_need_not_be_a_branch(demo, upstream):
    commits = [advance(upstream, name) for name in "ABCD"]
    git(upstream / "pytorch", "tag", "--annotate", "v26.0.0-pytorch2.7.1", "--message", "a release", commits[0])
    for ref, commit in zip(["v26.0.0-pytorch2.7.1", commits[1], commits[2][:9]], commits, strict=False):
        demo.run("clone:fetch", f"branch={ref}")
        assert (head(demo), git(demo.clone, "status", "--porcelain")) == (commit, "")
    output = demo.run("clone:fetch", "branch=nothing", status=1).output
    assert "could not find 'nothing'" in output
    assert "has no such branch" in output
    assert "git_mirrors=" not in output
    out_of_reach = demo.run("clone:fetch", "branch=nothing", f"repo={demo.root}/absent", status=1).output
    assert "git_mirrors=" in out_of_reach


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


def test_a_clone_recovers_from_a_failed_fetch_or_a_damaged_checkout(demo, upstream, tmp_path):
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
        return git_server(root)(request)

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


PLUGIN = "third_party/op-plugin"


def test_the_checkout_works_as_any_clone_does(demo, upstream):
    demo.run("clone")
    pulled = advance(upstream)
    git(demo.clone, "pull", "--ff-only")
    assert head(demo) == pulled
    newest = advance(upstream, "LATER")
    demo.run("update", "clone")
    assert (head(demo), git(demo.clone, "branch", "--show-current")) == (newest, BRANCH)

    plugin = demo.clone / PLUGIN
    write(upstream / "op-plugin/NEWS", "")
    theirs = commit_all(upstream / "op-plugin", {})
    git(plugin, "fetch")
    git(plugin, "checkout", "-b", "mine", f"origin/{BRANCH}")
    assert git(plugin, "rev-parse", "HEAD") == theirs
    for folder, name in ((plugin, "op-plugin"), (demo.clone, "pytorch")):
        git(folder, "commit", "--all", "--allow-empty", "--message", "mine")
        assert "antares" not in git(folder, "show")
        git(folder, "push", "origin", "HEAD:refs/heads/pushed")
        assert git(upstream / name, "rev-parse", "pushed") == git(folder, "rev-parse", "HEAD")


def test_coming_back_to_a_branch_finds_its_pin(demo, upstream):
    demo.run("clone:fetch")
    pins = demo.lock["pins"]
    advance(upstream)
    git(upstream / "pytorch", "branch", "feature")
    demo.run("clone:fetch", "branch=feature")
    assert (demo.clone / "NEWS").exists()
    demo.run("clone:fetch", "branch=")
    assert (demo.lock["pins"], head(demo)) == (pins, pins["clone:fetch"]["commit"])


def test_op_plugin_can_come_from_any_other_ref(demo, upstream, tmp_path):
    demo.run("clone")
    top = head(demo)
    advance(upstream)
    fork, commits = shutil.copytree(upstream / "op-plugin", tmp_path / "fork"), {}
    for ref in ("refs/heads/topic", "refs/merge-requests/7/head", "refs/other/commit", f"refs/heads/{BRANCH}"):
        write(fork / "WHICH", ref)
        commits[ref] = commit_all(fork, {})
        git(fork, "update-ref", ref, "HEAD")
    asked = ["topic", "merge-requests/7/head", commits["refs/other/commit"], ""]
    for ref, (full_name, commit) in zip(asked, commits.items(), strict=True):
        demo.run("clone:patch", f"op_plugin_repo={fork}", f"op_plugin_ref={ref}")
        assert (demo.tree / PLUGIN / "WHICH").read_text() == full_name
        assert (head(demo), demo.lock["pins"]["clone:fetch"]["submodules"][PLUGIN]) == (top, commit)
    commit_all(fork, {})
    demo.run("forget", "clone")
    demo.run("clone:patch", "locked=true")
    assert git(demo.clone / PLUGIN, "rev-parse", "HEAD") == commit
    demo.run("clone:patch", "op_plugin_repo=")
    assert not (demo.tree / PLUGIN / "WHICH").exists()


@pytest.fixture
def small(ws, tmp_path):
    """A workspace with a clone of a repository that has no submodules."""
    ws.origin, ws.clone = tmp_path / "origin", ws.root / "work/hello/source"
    for name in ("kept", "tools/a", "old/file"):
        write(ws.origin / name, "theirs\n")
    write(ws.origin / ".gitignore", "*.local\n")
    commit_all(ws.origin, {})
    ws.recipe(f"steps: [{{name: fetch, git: {{url: {ws.origin}, ref: {BRANCH}, into: source}}}}]")
    ws.run("hello")
    return ws


@pytest.mark.parametrize(
    ("mine", "theirs"),
    [("tools/b/run.py", "tools/b"), ("notes", "notes/a.md"), ("my.local", "my.local"), ("old/my.local", "old")],
)
def test_update_destroys_nothing_that_is_in_the_new_commits_way(small, mine, theirs):
    shutil.rmtree(small.origin / theirs, ignore_errors=True)
    write(small.origin / theirs, "theirs")
    git(small.origin, "add", "--force", theirs)
    new = commit_all(small.origin, {})
    file = write(small.clone / mine, "mine")
    assert f"you have edited: {mine}" in small.run("update", status=1).output
    assert file.read_text() == "mine"
    file.unlink()
    small.run("update")
    assert (head(small), git(small.clone, "status", "--porcelain")) == (new, "")


@pytest.mark.parametrize("is_committed", [False, True])
def test_git_pull_is_a_way_out_of_a_refused_update(small, is_committed):
    write(small.origin / "kept", "theirs\nnew\n")
    new = commit_all(small.origin, {})
    if is_committed:
        git(small.clone, "commit", "--allow-empty", "--message", "mine")
    else:
        write(small.clone / "kept", "mine")
    before = contents_of(small.clone)
    small.run("update", status=1)
    assert contents_of(small.clone) == before
    git(small.clone, "checkout", ".")
    git(small.clone, "pull", "--rebase")
    small.run("update")
    assert small.lock["pins"]["hello:fetch"]["commit"] == new
    assert git(small.clone, "rev-list", "--count", "HEAD") == ("3" if is_committed else "2")


def test_update_loses_nothing_after_a_kill(small):
    write(small.clone / "kept", "staged\n")
    git(small.clone, "add", "kept")
    write(small.clone / "kept", "theirs\n")
    write(small.origin / "tools/a", "new\n")
    new = commit_all(small.origin, {})
    git(small.clone, "fetch")
    # As a kill leaves it.
    git(small.clone, "update-ref", "refs/npubuild/next", new)
    for name in ("npubuild-busy", "index.lock", "../tools/a"):
        write(small.clone / ".git" / name, "ne")
    assert "tools/a had to make room" in small.run("update").output
    assert (git(small.clone, "show", ":kept"), (small.clone / "tools/a").read_text()) == ("staged", "new\n")


BELONGINGS = {
    "commits": "git checkout -q --detach; git commit -q --allow-empty -m mine; git checkout -q -",
    "refs/stash": "echo mine > kept; git stash -q",
    "refs/heads/idea": "git branch idea",
    "refs/tags/good": "git tag good",
    "refs/notes/commits": "git notes add -m mine",
    "staged changes": "echo mine > kept; git add kept; echo theirs > kept",
    "remote.fork.url": "git remote add fork /elsewhere",
    "remote.origin.url": "git remote set-url origin /elsewhere",
    ".git/hooks/pre-commit": "mkdir .git/hooks; echo : > .git/hooks/pre-commit",
    ".git/info/exclude": "echo mine >> .git/info/exclude",
    ".git/worktrees/": "git worktree add -q --detach ../../../beside",
    "kept": "git update-index --assume-unchanged kept; echo mine > kept",
    "inner/.git/": "git init -q inner",
    ".vscode/tasks.json": "mkdir .vscode; echo mine > .vscode/tasks.json",
}


def test_clean_refuses_for_all_that_a_person_keeps_in_a_repository(small, tmp_path):
    pristine = shutil.copytree(small.clone, tmp_path / "pristine")
    identity = {f"GIT_{who}_{key}": "test" for who in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
    for named, commands in BELONGINGS.items():
        subprocess.run(["bash", "-ec", commands], cwd=small.clone, env=os.environ | identity, check=True)
        assert named in small.run("clean", "hello", status=2).output.partition("your edits")[2], named
        shutil.rmtree(small.clone)
        shutil.copytree(pristine, small.clone)
    git(small.clone, "fetch")
    git(small.clone, "gc", "--quiet")
    small.run("clean", "hello")
    assert not small.clone.exists()


def test_a_pinned_commit_is_fetched_with_protocol_2_whatever_gits_default_is(demo, upstream):
    advance(upstream)
    demo.run("clone:fetch")
    advance(upstream, "LATER")
    demo.run("clean", "clone")
    shutil.rmtree(demo.root / "cache/git")
    as_old_git = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "protocol.version", "GIT_CONFIG_VALUE_0": "0"}
    demo.run("clone:fetch", env=as_old_git)
    assert "+refs/heads/*" not in demo.log("clone:fetch")
    assert [(demo.clone / name).exists() for name in ("NEWS", "LATER")] == [True, False]


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_files_in_lfs_count_as_fetched_sources(demo, upstream):
    dvm, kernel = upstream / "dvm", "third_party/dvm/dvm/prebuild/kernel_bin"
    git(dvm, "lfs", "install", "--local")
    write(dvm / ".gitattributes", "prebuild/* filter=lfs -text\n")

    def commit(content):
        write(dvm / "prebuild/kernel_bin", content)
        commit_all(dvm, {})
        commit_all(upstream / "pytorch", SUBMODULES["pytorch"])

    commit(b"\0first")
    assert git(dvm, "show", "HEAD:prebuild/kernel_bin").startswith("version https://git-lfs")
    demo.run("clone")
    assert (demo.tree / kernel).read_bytes() == b"\0first"
    assert git(demo.clone / "third_party/dvm/dvm", "status", "--porcelain") == ""
    commit(b"\0second")
    demo.run("update", "clone")
    demo.run("clone", "locked=true")
    assert (demo.tree / kernel).read_bytes() == b"\0second"
    demo.run("clean", "clone")
    shutil.rmtree(upstream)
    demo.run("clone")
    assert (demo.tree / kernel).read_bytes() == b"\0second"


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_installing_git_lfs_is_enough_to_go_on(demo, upstream, tmp_path):
    for repository, name in (("dvm", "prebuild/kernel_bin"), ("torchair", "picture.png")):
        git(upstream / repository, "lfs", "install", "--local")
        write(upstream / repository / ".gitattributes", f"{name} filter=lfs -text\n")
        write(upstream / repository / name, b"\0content")
        commit_all(upstream / repository, SUBMODULES[repository])
    commit_all(upstream / "pytorch", SUBMODULES["pytorch"])
    hide = 'mount --bind /dev/null "$0"; exec "$@"'
    without_it = ["unshare", "--map-root-user", "--mount", "sh", "-ec", hide, shutil.which("git-lfs")]
    if subprocess.run([*without_it, "true"]).returncode:
        pytest.skip("needs user namespaces")
    output = demo.run("clone", before=without_it, status=1).output
    assert "prebuild/kernel_bin" in output
    assert "conda-forge" in output
    assert "torchair" not in output
    demo.run("clone")
    assert (demo.tree / "third_party/dvm/dvm/prebuild/kernel_bin").read_bytes() == b"\0content"
