"""`clean` deletes only what npubuild can prove that it made."""

import shutil
import tarfile

from harness import contents_of, replace, write

from npubuild.demo.inputs import BRANCH, commit_all


def test_only_a_real_yes_discards_edits(demo):
    demo.run("clone")
    copy = shutil.copytree(demo.clone, demo.clone.with_name("pytorch-copy"))
    notes = write(demo.clone.with_name("notes.txt"), "mine")
    before = contents_of(copy)
    edit = write(demo.clone / "version.txt", "mine")
    for words in ([], ["--discard-edits=false"], ["--discard-edits=no"], ["--discard-edits=perhaps"]):
        demo.run("clean", "clone", *words, status=2)
        assert edit.read_text() == "mine"
    assert "kept work/clone/pytorch-copy" in demo.run("clean", "clone", "--discard-edits=true").output
    assert sorted(demo.clone.parent.iterdir()) == [notes, copy]
    assert contents_of(copy) == before


def test_clean_deletes_only_what_a_command_wrote(ws):
    ws.recipe("steps: [{name: a, run: 'touch made'}]")
    ws.run("hello")
    mine = write(ws.root / "work/hello/mine", "")
    ws.run("clean", "hello")
    assert list(mine.parent.iterdir()) == [mine]
    same_name = write(ws.root / "work/hello/made", "mine now")
    ws.run("clean", "hello")
    assert same_name.exists()


def test_a_checkout_inside_a_build_folder_is_never_lost(ws, tmp_path):
    commit_all(write(tmp_path / "origin/file", "theirs").parent, {})
    clone = f"git: {{url: {tmp_path}/origin, ref: {BRANCH}, into: source}}"
    recipe = ws.recipe(f"steps: [{{name: a, folder: build, fresh_on: definition, {clone}}}]")
    ws.run("hello")
    write(ws.root / "work/hello/build/source/file", "mine")
    assert "your edits: file" in ws.run("clean", "hello", status=2).output
    replace(recipe, "name: a,", "name: a, env: {A: b},")
    assert "holds your edits (file)" in ws.run("hello").output
    assert next(ws.root.glob("work/set-aside/*/source/file")).read_text() == "mine"


def test_a_file_that_was_added_to_an_unpacked_tree_is_set_aside(ws, tmp_path):
    with tarfile.open(ws.root / "a.tar", "w") as tar:
        tar.add(write(tmp_path / "top/file", "theirs").parent, "top")
    ws.recipe("steps: [{name: a, folder: build, unpack: {archive: '{{ workspace }}/a.tar', into: source}}]")
    for command, word in (("clean", "first"), ("forget", "second")):
        ws.run("hello")
        write(ws.root / "work/hello/build/source" / word, "mine")
        ws.run(command, "hello")
        ws.run("hello")
        assert next(ws.root.glob(f"work/set-aside/*/{word}")).read_text() == "mine"
