"""One rule for whose file is whose."""

from harness import write

from npubuild.trees.ownership import OwnFolder


def set_aside_in(ws):
    return sorted(path.read_text() for path in ws.root.glob("work/set-aside/**/*") if path.is_file())


def test_emptying_a_folder_deletes_only_what_was_listed(ws):
    own = OwnFolder(ws.root / "work/own", ws.root / "work/.npubuild")
    for name in ("kept/as/made", "edited"):
        write(own.folder / name, "made")
    own.note_files(["kept/as/made", "edited"])
    write(own.folder / "edited", "mine")
    write(own.folder / "kept/added", "also mine")
    own.empty()
    assert list(own.folder.iterdir()) == []
    assert set_aside_in(ws) == ["also mine", "mine"]
