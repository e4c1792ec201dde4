import tarfile

from harness import archive_of


def test_unpacking_drops_the_top_folder_keeps_times_and_clean_spares_edits(ws):
    archive_of(ws.root / "a.tar", ("top/file", tarfile.REGTYPE, ""))
    ws.recipe("steps: [{name: unpack, unpack: {archive: '{{ workspace }}/a.tar', into: source}}]")
    ws.run("hello")
    file = ws.root / "work/hello/source/file"
    assert file.stat().st_mtime == 1000
    file.write_text("an edit")
    assert "your edits: file" in ws.run("clean", "hello", status=2).output
    ws.run("clean", "hello", "--discard-edits")
    assert not file.exists()
