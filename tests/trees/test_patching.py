import pytest
from harness import CHECKOUT, write

from npubuild.core import Problem
from npubuild.core.contents import File
from npubuild.trees.patch_files import check_patch, read_edits
from npubuild.trees.patching import PatchedFiles

LINES = "".join(f"line {number}\n" for number in range(1, 21))


def diff(name, number, new):
    context = f" line {number - 1}\n-line {number}\n+{new}\n line {number + 1}\n"
    return f"--- a/{name}\n+++ b/{name}\n@@ -{number - 1},3 +{number - 1},3 @@\n{context}"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("opening", ["(const at::Tensor &x, Format f)\n{", "(const at::Tensor& x, Format f) {"])
def test_the_log_patch_runs_first_in_either_brace_style(opening, newline):
    source = f'// c\n#include "a.h"\n#include "b.h"\nT NPUNativeOpApiFunctions::clone{opening}\n  MAYBE(NPUNativeFunctions::clone(x, f));\n}}\n'  # noqa: E501
    content = source.replace("\n", newline).encode()
    for edit in read_edits(CHECKOUT / "patches/op_api_log.yaml"):
        content = edit.apply(content)
    lines = content.decode().split(newline)
    assert lines[2] == "#include <cstdio>"
    assert [lines[-6][-1], lines[-5].strip(), lines[-3][:7]] == ["{", 'std::puts("antares-test");', "  MAYBE"]


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("a.patch", "just words\n", 1),
        ("a.patch", diff("top", 3, "x").replace(" line 4\n", ""), 3),
        ("a.patch", diff("../outside", 3, "x"), 1),
        ("a.yaml", "edits:\n  - file: a\n    after: 'f('\n    insert: x\n", 3),
        ("A.YAML", "edits:\n  - file: /etc/a\n    after: f\n    insert: x\n", 2),
        ("a.yaml", "edits:\n  - file: /etc/a\n    after: f\n    insert: x\n", 2),
    ],
)
def test_a_bad_patch_gets_its_line(tmp_path, name, text, line):
    with pytest.raises(Problem) as caught:
        check_patch(write(tmp_path / name, text))
    assert caught.value.where.endswith(f"{name}:{line}")
    assert caught.value.fix


def test_a_bad_or_unknown_patch_stops_a_build_before_anything_runs(demo):
    write(demo.root / "patches/mine.patch", "just words")
    assert "mine.patch:1" in demo.run("patches=mine", status=2).output
    assert "Did you mean 'op_api_log'?" in demo.run("patches=op_api", status=2).output
    assert demo.runs() == []


def patched(folder, texts, on_disk, committed=None):
    """The files after the patches. `committed` has them as they were before the person's edits."""

    def reader(files):
        return lambda name: File(files[name].encode()) if name in files else None

    paths = [write(folder / f"{number}.patch", text) for number, text in enumerate(texts)]
    files = PatchedFiles(folder, reader(on_disk), lambda name: [reader(committed or on_disk)(name)]).apply(paths)
    return {name: file and file.data.decode() for name, file in files.items()}


TWINS = "f() {\n  start\n  OLD\n  end\n}\ng() {\n  start\n  NEW\n  end\n}\n"
FIRST_TWIN = "--- a/t\n+++ b/t\n@@ -2,3 +2,3 @@\n   start\n-  OLD\n+  NEW\n   end\n"


def test_only_the_named_hunk_changes_whatever_its_twin_looks_like(tmp_path):
    both_new, both_old = TWINS.replace("OLD", "NEW"), TWINS.replace("NEW", "OLD")
    assert patched(tmp_path, [FIRST_TWIN], {"t": TWINS}) == {"t": both_new}
    already_there = both_old.replace("OLD", "NEW", 1)
    assert patched(tmp_path, [FIRST_TWIN], {"t": already_there}) == {"t": already_there}
    with pytest.raises(Problem, match="t:3: your edit conflicts"):
        patched(tmp_path, [FIRST_TWIN], {"t": both_old.replace("OLD", "MINE", 1)}, {"t": both_old})
    with pytest.raises(Problem, match=r"does not apply to .*t:2"):
        patched(tmp_path, [FIRST_TWIN], {"t": TWINS.replace("OLD", "COMMITTED")})


@pytest.mark.parametrize(
    "head",
    [
        "--- /dev/null\n+++ pkg/utils/new.py\n",
        "--- /dev/null\n+++ b/pkg/utils/new.py\n",
        "--- old/pkg/utils/new.py\t1970-01-01 00:00:00 +0000\n+++ new/pkg/utils/new.py\t2026-01-01 00:00:00 +0000\n",
        "diff --git pkg/utils/new.py pkg/utils/new.py\nnew file mode 100644\n--- /dev/null\n+++ pkg/utils/new.py\n",
        "diff --git b/pkg/utils/new.py b/pkg/utils/new.py\nnew file mode 100644\n"
        "--- /dev/null\n+++ b/pkg/utils/new.py\n",
    ],
)
def test_a_new_file_lands_where_the_diff_says(tmp_path, head):
    found = patched(tmp_path, [f"{diff('top', 3, 'x')}{head}@@ -0,0 +1 @@\n+new\n"], {"top": LINES})
    assert found == {"top": LINES.replace("line 3", "x"), "pkg/utils/new.py": "new\n"}


@pytest.mark.parametrize(("old", "new"), [("", ""), ("project/", "project/"), ("before/", "after/")])
def test_a_changed_file_is_found_with_any_prefix_or_none(tmp_path, old, new):
    text = diff("pkg/a", 3, "x").replace("--- a/", f"--- {old}").replace("+++ b/", f"+++ {new}")
    assert patched(tmp_path, [text], {"pkg/a": LINES, "a": LINES}) == {"pkg/a": LINES.replace("line 3", "x")}


def test_edits_are_merged_with_a_patch_unless_they_conflict(tmp_path):
    patches, committed = [diff("top", 12, "twelve")], {"top": LINES}
    mine = "mine\nmore\n" + LINES
    expected = {"top": mine.replace("line 12", "twelve")}
    assert patched(tmp_path, patches, {"top": mine}, committed) == expected
    assert patched(tmp_path, patches, expected, committed) == expected
    with pytest.raises(Problem) as caught:
        patched(tmp_path, patches, {"top": mine.replace("line 12", "my twelve")}, committed)
    assert caught.value.where == f"{tmp_path}/top:14"
