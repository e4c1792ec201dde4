import io
import tarfile


def archive_of(path, *entries):
    with tarfile.open(path, "w") as tar:
        for name, kind, target in entries:
            member = tarfile.TarInfo(name)
            member.type, member.linkname, member.mtime = kind, target, 1000
            tar.addfile(member, io.BytesIO())
    return path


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
