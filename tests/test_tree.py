"""Telling a person's files from a build's."""

import time

import pytest
from harness import write

from npubuild.sources.tree import SourceTree

RULES = {"generated_until": "../marker", "generated_later": ["*.o"]}


@pytest.fixture
def root(tmp_path):
    return write(tmp_path / "tree/a.cpp", "a").parent


def tree_of(root):
    return SourceTree(root, root.parent / "ws/work/state", RULES)


def build(root, generate=lambda: None, compile=lambda: None):
    tree = tree_of(root)
    tree.begin_build()
    for stage in (generate, (root.parent / "marker").touch, compile, tree.pulse.touch):
        time.sleep(0.02)  # one tick of the file system's clock
        stage()
    return tree


def test_what_a_killed_build_wrote_is_generated_and_what_came_after_is_not(root):
    build(root, lambda: write(root / "made.h", ""), lambda: [write(root / name, "") for name in ("a.o", "mine.h")])
    time.sleep(0.02)
    write(root / "mine.o", "")
    assert sorted(tree_of(root).sources()) == ["a.cpp", "mine.h", "mine.o"]


def test_an_edit_that_is_undone_during_the_compile_is_noticed(root):
    tree = build(root, compile=lambda: [write(root / "a.cpp", text) for text in ("b", "a")])
    assert tree.end_build() == ["a.cpp"]


def test_read_only_leftovers_of_a_build_by_hand_are_generated(root):
    write(root / "Register.cpp", "", 0o550)
    assert list(tree_of(root).begin_build()) == ["a.cpp"]


def test_edits_behind_links_that_leave_the_tree_are_seen(root, tmp_path):
    for name, target in {"folder": tmp_path / "plugin", "up": tmp_path, "loop": "loop", "b.cpp": "a.cpp"}.items():
        (root / name).symlink_to(target)
    outside = write(tmp_path / "plugin/op.cpp", "1")
    tree = tree_of(root)
    tree.begin_build()
    tree.end_build()
    write(outside, "2")
    assert tree.changes(tree.sources()) == ["folder/op.cpp"]
