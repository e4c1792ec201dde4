import pytest
from harness import replace, write

from npubuild.core import Problem
from npubuild.trees import in_place as patching

LINES = "".join(f"line {number}\n" for number in range(1, 21))


def diff(name, number, new):
    context = f" line {number - 1}\n-line {number}\n+{new}\n line {number + 1}\n"
    return f"--- a/{name}\n+++ b/{name}\n@@ -{number - 1},3 +{number - 1},3 @@\n{context}"


@pytest.fixture
def tree(tmp_path):
    for name in ("top", "sub/内 inner"):
        write(tmp_path / "tree" / name, LINES)
    write(tmp_path / "tree/sub/.git", "gitdir: elsewhere")
    return tmp_path / "tree"


def apply(tree, *texts):
    paths = [write(tree.parent / f"{number}.patch", text) for number, text in enumerate(texts)]
    patching.PatchedFolder(tree, tree.parent / "ws/work/state").apply(paths)


def test_a_set_of_patches_moves_around_a_persons_edits(tree):
    patches = [
        diff("top", 3, "three"),
        diff("sub/内 inner", 5, "five"),
        "--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+new\n",
    ]
    apply(tree, *patches)
    stamp = (tree / "top").stat().st_mtime_ns
    apply(tree, *patches)
    assert (tree / "top").stat().st_mtime_ns == stamp
    assert ((tree / "sub/内 inner").read_text(), (tree / "new").read_text()) == (
        LINES.replace("line 5", "five"),
        "new\n",
    )
    replace(tree / "top", "line 15", "mine")
    apply(tree)
    assert (tree / "top").read_text() == LINES.replace("line 15", "mine")
    assert ((tree / "sub/内 inner").read_text(), (tree / "new").exists()) == (LINES, False)


def test_a_set_with_one_bad_patch_or_an_overlapping_edit_changes_nothing(tree):
    with pytest.raises(Problem, match="does not apply"):
        apply(tree, diff("sub/内 inner", 3, "three"), diff("top", 50, "beyond"))
    assert (tree / "sub/内 inner").read_text() == LINES
    apply(tree, diff("top", 3, "three"))
    replace(tree / "top", "three", "my three")
    with pytest.raises(Problem, match="your edit overlaps"):
        apply(tree)
    assert "my three" in (tree / "top").read_text()


def test_a_crash_between_two_files_is_finished_by_the_next_run(tree, monkeypatch):
    real = patching.replace_file

    def crash(path, file):
        if path == tree / "top":
            raise KeyboardInterrupt
        real(path, file)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(patching, "replace_file", crash)
        apply(tree, diff("sub/内 inner", 3, "three"), diff("top", 3, "three"))
    apply(tree)
    assert (tree / "top").read_text() == (tree / "sub/内 inner").read_text() == LINES


@pytest.mark.parametrize("save", [lambda text: "\ufeff" + text, lambda text: text.replace("\n", "\r\n"), str.rstrip])
def test_diffs_as_people_save_them(tree, save):
    apply(tree, save(diff("top", 3, "三")))
    assert (tree / "top").read_text() == LINES.replace("line 3", "三")


def test_a_patched_file_keeps_only_what_a_person_did_to_it(tree):
    apply(tree, diff("top", 3, "three\n+more").replace("+2,3", "+2,4"))
    write(tree / "top", LINES.replace("line 15", "pulled"))
    apply(tree, (tree.parent / "0.patch").read_text())
    assert (tree / "top").read_text() == LINES.replace("line 3", "three\nmore").replace("line 15", "pulled")
    replace(tree / "top", "more\n", "")
    apply(tree, (tree.parent / "0.patch").read_text())
    assert "more" not in (tree / "top").read_text()
