"""Recipes that build among their sources, with `tree:`."""

import pytest
from harness import replace, write

from npubuild.core.contents import differing
from npubuild.trees.in_place import SourceTree

RECIPE = """
steps:
  - name: build
    dir: "{{ workspace }}/sources"
    tree:
      path: "{{ workspace }}/sources"
      ignore: [build]
      unused: [notes]
      restore: [damaged.txt]
    run: mkdir -p build; date +%N | tee build/log made.o >> damaged.txt; cp a.cpp result; {{ settings.then }}
settings:
  then: {help: A command., default: "true", decides: nothing}
"""


@pytest.fixture
def root(ws):
    ws.recipe(RECIPE)
    write(ws.root / "sources/damaged.txt", "mine\n")
    return write(ws.root / "sources/a.cpp", "a").parent


def test_only_a_persons_edit_runs_the_step_again(ws, root):
    ws.run("hello")
    write(root / "notes/today", "")
    assert (ws.run("hello").ran, (root / "damaged.txt").read_text()) == ([], "mine\n")
    for name in ("a.cpp", "new.h", "made.o"):
        write(root / name, "changed")
        assert f"{name} changed" in ws.run("hello").output
        assert ws.run("hello").ran == []
    assert (root / "result").read_text() == "changed"


def test_an_edit_during_the_step_is_taken_by_the_next_run(ws, root):
    script = write(ws.root / "edit", "#!/bin/sh\necho later > a.cpp\n", 0o755)
    assert "a.cpp changed during the build" in ws.run("hello", f"then={script}").output
    ws.run("hello", "then=")
    assert (root / "result").read_text() == "later\n"


def test_what_a_killed_build_wrote_is_output_until_it_changes(root, tmp_path):
    SourceTree(root, tmp_path / "work/state").begin_build()
    write(root / "made.h", "")
    SourceTree(root, tmp_path / "work/state").end_build()
    assert sorted(SourceTree(root, tmp_path / "work/state").sources()) == ["a.cpp", "damaged.txt"]
    write(root / "made.h", "mine")
    assert "made.h" in SourceTree(root, tmp_path / "work/state").sources()


def test_edits_behind_links_that_leave_the_tree_are_seen(root, tmp_path):
    for name, target in {"folder": tmp_path / "plugin", "up": tmp_path, "loop": "loop", "b.cpp": "a.cpp"}.items():
        (root / name).symlink_to(target)
    outside = write(tmp_path / "plugin/op.cpp", "1")
    tree = SourceTree(root, tmp_path / "work/state")
    tree.begin_build()
    tree.end_build()
    replace(outside, "1", "2")
    assert differing(tree.built, tree.sources()) == ["folder/op.cpp"]
