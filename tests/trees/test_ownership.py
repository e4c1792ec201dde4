"""One rule for whose file is whose."""

import pytest
from harness import replace, write

from npubuild.trees.ownership import OwnFolder


def set_aside_in(ws):
    return sorted(path.read_text() for path in ws.root.glob("work/set-aside/**/*") if path.is_file())


def test_emptying_a_folder_deletes_only_what_was_listed(ws):
    own = OwnFolder(ws.root / "work/own", ws.root / "work/.npubuild")
    for name in ("kept/as/made", "edited"):
        write(own.folder / name, "made")
    own.note_contents()
    write(own.folder / "edited", "mine")
    write(own.folder / "kept/added", "also mine")
    own.empty()
    assert list(own.folder.iterdir()) == []
    assert set_aside_in(ws) == ["also mine", "mine"]


@pytest.mark.parametrize(
    ("folder", "command"),
    [pytest.param("reproduce", "reproduce", marks=pytest.mark.slow), ("torch_npu/stubs", "build_torch_npu")],
)
def test_a_persons_file_in_a_folder_of_npubuilds_is_set_aside(demo, folder, command):
    demo.run()
    write(demo.root / "work" / folder / "notes.txt", "mine")
    if command != "reproduce":
        replace(demo.clone / "third_party/op-plugin/op_plugin/ops/MulKernelNpuOpApi.cpp", "a * b", "a * b + 1")
    assert "that npubuild has not made were moved to" in demo.run(command).output
    assert set_aside_in(demo) == ["mine"]
