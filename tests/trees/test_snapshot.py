"""From a checkout to a build tree, with real git."""

import os
import subprocess

import pytest
from harness import contents_of, replace, write

from npubuild.core import Problem
from npubuild.demo.inputs import commit_all, git
from npubuild.trees.build_tree import BuildTree
from npubuild.trees.error_places import MessageRewriter
from npubuild.trees.snapshot import Leftovers, Snapshot
from npubuild.trees.sync import sync


@pytest.fixture
def checkout(tmp_path):
    root = tmp_path / "我的 checkout"
    for name, text in {"a.c": "one\ntwo\n", "sub/b.c": "b\n", ".gitignore": "*.log\n"}.items():
        write(root / name, text)
    commit_all(root, {})
    return root


def synced(checkout, *patches):
    tree = BuildTree(checkout.with_name("tree"))
    sync(checkout, patches, Leftovers(["*.o"], "550"), tree)
    return tree


def files_in(tree):
    return {name: (tree.root / name).read_text() for name in [*tree.files, *tree.extra_files()]}


def test_it_holds_what_git_sees_less_the_leftovers_of_a_build(checkout):
    for name in ("new.c", "ignored.log", "forced.log", "a.o", "added.o", ".a.c.swp", "__pycache__/a.pyc"):
        write(checkout / name, "")
    write(checkout / "generated.c", "", 0o550)
    git(checkout, "add", "--force", "forced.log", "added.o")
    (checkout / "sub/b.c").unlink()
    before = contents_of(checkout)
    tree = synced(checkout)
    assert sorted(files_in(tree)) == [".gitignore", "a.c", "added.o", "forced.log", "new.c"]
    assert sorted(tree.origin["edits"]) == ["added.o", "forced.log", "new.c", "sub/b.c"]
    assert tree.origin["edits"]["sub/b.c"] == "deleted"
    assert contents_of(checkout) == before


def test_a_sync_goes_by_content_alone(checkout):
    untouched = synced(checkout).root / "sub/b.c"
    stamp, was = untouched.stat().st_mtime_ns, (checkout / "a.c").stat()
    git(checkout, "update-index", "--assume-unchanged", "a.c")
    replace(checkout / "a.c", "one", "uno")
    os.utime(checkout / "a.c", ns=(was.st_atime_ns, was.st_mtime_ns))
    os.utime(checkout / "sub/b.c")
    tree = synced(checkout)
    assert (files_in(tree)["a.c"], list(tree.origin["edits"])) == ("uno\ntwo\n", ["a.c"])
    assert untouched.stat().st_mtime_ns == stamp


def test_a_file_can_take_the_place_of_a_folder(checkout):
    synced(checkout)
    git(checkout, "rm", "-r", "a.c", "sub")
    write(checkout / "a.c/inner", "1")
    write(checkout / "sub", "2", 0o755)
    tree = synced(checkout)
    assert files_in(tree) == {".gitignore": "*.log\n", "a.c/inner": "1", "sub": "2"}
    assert os.access(tree.root / "sub", os.X_OK)


def test_line_ends_that_git_converts_are_no_edit(checkout):
    write(checkout / ".gitattributes", "*.c text eol=crlf\n")
    commit_all(checkout, {})
    (checkout / "a.c").unlink()
    git(checkout, "checkout", "a.c")
    tree = synced(checkout)
    assert ((tree.root / "a.c").read_bytes(), tree.origin["edits"]) == (b"one\r\ntwo\r\n", {})


def test_no_link_in_the_tree_leads_out_of_it(checkout, tmp_path):
    outside = write(tmp_path / "plugin/op.c", "1")
    links = {"folder": outside.parent, "file": "../plugin/op.c", "absolute": checkout / "a.c", "up": tmp_path}
    for name, target in {**links, "inside": "sub/b.c", "loop": "loop"}.items():
        (checkout / name).symlink_to(target)
    synced(checkout)
    write(outside, "2")
    tree = synced(checkout)
    assert sorted(name for name in tree.files if (tree.root / name).is_symlink()) == ["inside", "loop"]
    assert [(tree.root / name).read_text() for name in ("folder/op.c", "file", "absolute")] == ["2", "2", "one\ntwo\n"]


def test_the_tree_is_restored_from_its_own_copies(checkout):
    tree = synced(checkout)
    whole = files_in(tree)
    write(checkout / "a.c", "saved during the build")
    write(tree.root / "a.c", "damaged")
    (tree.root / "sub/b.c").unlink()
    write(tree.root / "generated.h", "")
    tree.reset()
    assert files_in(tree) == whole
    for copy in tree.root.glob(".npubuild/copies/*"):
        copy.write_text("damaged")
    with pytest.raises(Problem, match="damaged"):
        tree.put_back(["sub/b.c"])
    assert files_in(synced(checkout)) == whole | {"a.c": "saved during the build"}


def test_a_sync_that_is_killed_is_finished_whatever_the_checkout_holds_by_then(checkout, monkeypatch):
    whole = files_in(synced(checkout))
    write(checkout / "a.c", "edited")
    new = write(checkout / "new.c", "")
    write_files = BuildTree._write

    def write_and_die(*arguments):
        write_files(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(BuildTree, "_write", write_and_die)
        synced(checkout)
    git(checkout, "checkout", "a.c")
    new.unlink()
    assert files_in(synced(checkout)) == whole


def test_a_folder_of_someone_elses_is_not_taken_for_the_tree(checkout):
    theirs = write(checkout.with_name("tree") / "mine", "")
    with pytest.raises(Problem, match="not made by npubuild"):
        synced(checkout)
    assert theirs.exists()


def test_a_snapshot_does_not_depend_on_how_git_is_set_up(checkout, tmp_path, monkeypatch):
    git(checkout, "worktree", "add", "--detach", str(tmp_path / "linked"))
    expected = Snapshot(checkout, Leftovers()).digest
    monkeypatch.setenv("GIT_DIR", "/nowhere")
    monkeypatch.setenv("GIT_INDEX_FILE", "/nowhere")
    assert Snapshot(tmp_path / "linked", Leftovers()).digest == expected
    assert git(synced(tmp_path / "linked").root, "log", "--format=%H") == git(checkout, "rev-parse", "HEAD")


def test_messages_lead_to_the_line_in_the_checkout(checkout, tmp_path):
    write(checkout / "a.c", "int one;\nint two = ;\n")
    patch = write(tmp_path / "p.yaml", 'edits: [{file: a.c, after: one, insert: "int x;\\nint y;"}]')
    tree = synced(checkout, patch)
    write(tree.root / "generated.c", "?")
    said = subprocess.run(["gcc", "-c", tree.root / "a.c", tree.root / "generated.c"], capture_output=True).stderr
    assert f"{tree.root}/a.c:4:".encode() in said
    rewritten = MessageRewriter(tree)(said + b"sub/b.c:1: relative\nsub/b.c: no place\n").decode()
    for part in (f"{checkout}/a.c:2:", f"{tree.root}/generated.c:1:", f"{checkout}/sub/b.c:1:", "\nsub/b.c: no"):
        assert part in rewritten


def test_the_commit_of_a_submodule_is_gits_own_answer(checkout, tmp_path):
    commit_all(write(tmp_path / "other/file", "").parent, {})
    git(checkout, "-c", "protocol.file.allow=always", "submodule", "add", "--quiet", tmp_path / "other", "子 module")
    inner = checkout / "子 module"
    assert (inner / ".git").is_file()
    for change in (["commit", "--allow-empty", "--message=more"], ["pack-refs", "--all"], ["checkout", "HEAD~"]):
        git(inner, *change)
        assert Snapshot(checkout, Leftovers()).commits["子 module"] == git(inner, "rev-parse", "HEAD")
