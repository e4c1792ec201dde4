"""The watcher, on real programs."""

import os
import shutil
import subprocess
import sys

import pytest
from harness import write

from npubuild.cache.results import ResultCache
from npubuild.incremental.commands.runner import CachingRunner, ScriptCommand
from npubuild.incremental.state import follow_copies
from npubuild.incremental.tracing.observations import DiskState, encode
from npubuild.incremental.tracing.observations import decode_one as observed
from npubuild.incremental.tracing.watcher import Invocation, Watcher

PYTHON = os.path.realpath(sys.executable)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("watcher")
    assert Watcher(folder, DiskState(folder, folder), [], {}).compile_library("gcc")
    return folder


class Place:
    def __init__(self, root, library):
        self.root, self.tree = root, root / "tree"
        self.tree.mkdir(parents=True)
        self.disk = DiskState(root, self.tree)
        self.watcher = Watcher(shutil.copytree(library, root / "own"), self.disk, [], {})

    def call(self, *words):
        return Invocation(words, str(self.tree), {"PATH": "/usr/bin:/bin", "TMPDIR": str(self.root)})

    def watch(self, script):
        return self.watcher.run(self.call("bash", "-ec", script))

    def in_tree(self, inputs):
        return {name.replace("tree/", "") for name in encode(inputs) if name[1:].startswith("tree/")}


@pytest.fixture
def place(tmp_path, library):
    return Place(tmp_path / "root", library)


def test_it_sees_every_kind_of_file_access(place):
    for name in ("read", "listed/inner", "deleted", "untouched"):
        write(place.tree / name, "text")
    trace = place.watch("cat read > written; test -e no/such/file || ls listed; rm deleted").trace
    assert place.in_tree(trace.inputs) >= {"Rread", "Pno", "Llisted"}
    assert set(trace.outputs) == {"tree/written", "tree/deleted"}
    assert not [name for name in encode(trace.inputs) if "untouched" in name]
    assert (trace.untraced, trace.overwrites) == ("", True)


@pytest.mark.parametrize("edit", ["sed -i s/a/b/ file", "echo more >> file", "cat file > copy; echo b > file"])
def test_a_changed_file_counts_as_it_was_when_read(place, edit):
    write(place.tree / "file", "a\n")
    before = place.disk.state_of(observed("Rtree/file"))
    trace = place.watch(edit).trace
    assert trace.inputs[observed("Rtree/file")] == before
    assert trace.outputs["tree/file"] == place.disk.state_of(observed("Rtree/file")) != before


def test_a_listing_counts_without_what_the_command_has_put_there(place):
    write(place.tree / "folder/old", "")
    before = place.disk.state_of(observed("Ltree/folder"))
    assert place.watch("touch folder/new; ls folder; rm folder/old").trace.inputs[observed("Ltree/folder")] == before


def test_each_link_on_the_way_counts(place):
    write(place.tree / "real/file", "text")
    (place.tree / "link").symlink_to("real")
    assert place.in_tree(place.watch("cat link/file").trace.inputs) == {"Plink", "Rreal/file"}


def test_a_file_that_changes_while_the_command_runs_never_counts_as_unchanged(place):
    file = write(place.tree / "file", "first")
    call = place.call("bash", "-c", "cat file; echo; until [ -e go ]; do sleep 0.02; done")

    def on_line(_):
        if (place.tree / "go").exists():
            return
        subprocess.run(["sh", "-c", "sleep 0.02; echo second > file; touch go"], cwd=file.parent, check=True)

    assert not place.disk.matches(
        observed("Rtree/file"), place.watcher.run(call, on_line).trace.inputs[observed("Rtree/file")]
    )


@pytest.mark.parametrize(
    "how", ["./static", "exec ./static", "env -i /bin/true", "make -f /dev/stdin <<< 'a:; ./static'"]
)
def test_a_program_without_the_watcher_is_noticed(place, how):
    write(place.tree / "main.c", "int main(void) { return 0; }\n")
    if subprocess.run(["gcc", "-static", "main.c", "-o", "static"], cwd=place.tree).returncode:
        pytest.skip("needs the static C library")
    assert place.watch(how).trace.untraced


def compile_library(place, name, *options):
    source = write(place.tree / "library.c", "int answer(void) { return 0; }\n")
    (place.tree / name).parent.mkdir(exist_ok=True)
    subprocess.run(["gcc", "-shared", "-fPIC", source, "-o", name, *options], cwd=place.tree, check=True)


@pytest.mark.parametrize(
    "script",
    [
        "./with_own_path",
        "LD_LIBRARY_PATH=first:second ./plain",
        f"LD_LIBRARY_PATH=first:second {PYTHON} -c 'import ctypes; ctypes.CDLL(\"./module.so\")'",
    ],
    ids=["run path", "variable", "loaded later"],
)
@pytest.mark.parametrize("edit", ["cp second/libused.so.2 first/libused.so", "ln -sf libused.so.2 second/libused.so"])
def test_a_library_that_the_loader_would_now_take_counts(place, script, edit):
    for version in "12":
        compile_library(place, f"second/libused.so.{version}")
    (place.tree / "second/libused.so").symlink_to("libused.so.1")
    (place.tree / "first").mkdir()
    using = ["-Wl,--no-as-needed", "-Lsecond", "-lused"]
    compile_library(place, "module.so", *using)
    write(place.tree / "main.c", "int main(void) { return 0; }\n")
    for name, more in (("plain", []), ("with_own_path", ["-Wl,-rpath,$ORIGIN/first:$ORIGIN/second"])):
        subprocess.run(["gcc", "main.c", "-o", name, *using, *more], cwd=place.tree, check=True)
    done = place.watch(script)
    write(place.tree / "first/libunused.so", "")
    assert (done.status, place.disk.all_match(done.trace.inputs)) == (0, True)
    subprocess.run(edit.split(), cwd=place.tree, check=True)
    assert not place.disk.all_match(done.trace.inputs)


def test_a_file_that_appears_after_it_was_looked_for_counts_as_missing(place):
    call = place.call("bash", "-c", "test -e late; echo; until [ -e ../go ]; do sleep 0.02; done")
    done = place.watcher.run(call, lambda _: [write(path, "text") for path in (place.tree / "late", place.root / "go")])
    assert done.trace.inputs[observed("Ptree/late")] == ""


def test_a_folder_that_is_moved_into_place_brings_its_files(place):
    trace = place.watch("mkdir draft; echo > draft/file; mv draft done; cat done/file").trace
    assert (set(trace.outputs), trace.untraced) == ({"tree/done", "tree/done/file"}, "")
    assert observed("Rtree/done/file") not in trace.inputs


def test_a_read_through_a_link_that_is_then_removed_is_not_trusted(place):
    write(place.tree / "real/file", "text")
    assert place.watch("ln -s real link; cat link/file; rm link").trace.untraced


def test_a_process_that_is_left_behind_does_not_hold_the_command_up(place):
    assert place.watch("(until [ -e go ]; do sleep 0.05; done) & echo done").output == b"done\n"
    write(place.tree / "go", "")


def test_pythons_bytecode_stands_for_its_source(place):
    write(place.tree / "module.py", "")
    for _ in range(2):
        assert observed("Rtree/module.py") in place.watch(f"{PYTHON} -c 'import module'").trace.inputs
    assert (place.tree / "__pycache__").exists()


def test_only_a_new_module_counts_beside_a_module(place):
    write(place.tree / "module.py", "")
    inputs = place.watch(f"{PYTHON} -c 'import module'").trace.inputs
    write(place.tree / "notes.txt", "")
    assert place.disk.all_match(inputs)
    write(place.tree / "json.py", "")
    assert not place.disk.all_match(inputs)


def test_only_a_file_that_is_copied_as_it_is_counts_as_a_copy(place):
    for name in ("copied", "also_read", "changed_later", "overwritten", "left_out"):
        write(place.tree / name, name)
    script = """
import shutil, zipfile
for name in ("copied", "also_read", "changed_later", "overwritten", "left_out"):
    shutil.copy(name, name + ".2")
open("also_read.2").read()
open("changed_later.2", "a").write("more")
open("overwritten.2", "w").close()
with zipfile.ZipFile("all.zip", "w") as archive:
    for name in ("copied", "also_read", "changed_later", "overwritten"):
        archive.write(name + ".2", "in/" + name)
"""
    copies = follow_copies(place.watcher.run(place.call(PYTHON, "-c", script)).events, "tree/all.zip", ())
    assert copies.copied == {"tree/copied": ["in/copied"], "tree/overwritten": [], "tree/left_out": []}
    assert {"tree/also_read", "tree/changed_later"} <= copies.read


def test_a_command_is_reused_in_another_place_with_that_places_path_until_an_input_differs(tmp_path, library):
    cache, ran = ResultCache(tmp_path / "cache/stages"), []
    for name, content in (("a", "same"), ("b", "same"), ("c", "other")):
        place = Place(tmp_path / name, library)
        write(place.tree / "input", content)
        write(place.tree / "old", "")
        call = place.call("bash", "-ec", "mkdir out; echo $PWD/ $(cat input) > out/file; rm old; echo ran")
        command = ScriptCommand("command", call._replace(env={"PATH": "/usr/bin"}))
        ran.append(b"ran" in CachingRunner(place.watcher, "", cache, [""]).run(command)[1])
        assert (place.tree / "out/file").read_text() == f"{place.tree}/ {content}\n"
        assert not (place.tree / "old").exists()
    assert ran == [True, False, True]


def test_a_path_that_leaves_npubuilds_own_folder_is_seen(tmp_path, library):
    place = Place(tmp_path, library)
    write(place.tree / "source", "text")
    assert observed("Rtree/source") in place.watch("cat ../own/../tree/source").trace.inputs
