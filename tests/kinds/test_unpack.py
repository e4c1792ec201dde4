import tarfile

from harness import archive_of


def test_an_unpacked_folder_is_the_archives_top_folder_until_a_person_edits_it(ws):
    archive_of(ws.root / "a.tar", ("top/file", tarfile.REGTYPE, ""))
    ws.recipe("steps: [{name: unpack, unpack: {archive: '{{ workspace }}/a.tar', into: source}}]")
    ws.run("hello")
    file = ws.root / "work/hello/source/file"
    assert file.stat().st_mtime == 1000
    file.write_text("an edit")
    assert "your edits: file" in ws.run("clean", "hello", status=2).output
    ws.run("clean", "hello", "--discard-edits")
    assert not file.exists()
