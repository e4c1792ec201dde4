"""Whatever a stage reads, and by whatever name, an edit of it gives the wheel of upstream's plain script."""

import shutil

import pytest
from harness import replace, wait_for, write
from judge import assert_as_upstream, built_members

OPS = "third_party/op-plugin/op_plugin/ops"
YAML = "third_party/op-plugin/op_plugin/config/op_plugin_functions.yaml"
USER = f"{OPS}/User.cpp"
KEPT = "static const char kept[] __attribute__((used))"
needs_cmake = pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")


def append(path, text):
    write(path, path.read_text() + text)


class Cases:
    """Each method prepares the sources, and returns the edit. After that, the wheel holds "edited-" and its name."""

    def __init__(self, ws):
        self.top, self.outside = ws.clone, ws.root / "include"
        self.outside.mkdir()

    def source(self, name, text):
        write(self.top / OPS / f"{name}.cpp", text)

    def option(self):
        loud = f"set_source_files_properties({OPS}/option.cpp PROPERTIES COMPILE_DEFINITIONS LOUD)"
        append(self.top / "CMakeLists.txt", f'option(LOUD "" OFF)\nif(LOUD)\n{loud}\nendif()\n')
        self.source("option", f'#ifdef LOUD\n{KEPT} = "edited-option";\n#endif\n')
        return lambda: replace(self.top / "CMakeLists.txt", 'LOUD "" OFF', 'LOUD "" ON')

    def header_among_tests(self):
        header = write(self.top / "test/text.h", '"first"\n')
        self.source("among_tests", f'{KEPT} =\n#include "test/text.h"\n;\n')
        return lambda: write(header, '"edited-header_among_tests"\n')

    def source_among_examples(self):
        source = write(self.top / "examples/more.cpp", f'{KEPT} = "first";\n')
        append(self.top / "CMakeLists.txt", "target_sources(torch_npu PRIVATE examples/more.cpp)\n")
        return lambda: replace(source, "first", "edited-source_among_examples")

    def module_of_a_generator(self):
        module = write(self.top / "tools/words.py", 'WORD = "first"\n')
        importing = 'import sys\nsys.path.insert(0, "tools")\nimport words\n'
        append(self.top / "torchnpugen/generate.py", importing + 'write("torch_npu/word.py", f"# {words.WORD}")\n')
        return lambda: replace(module, "first", "edited-module_of_a_generator")

    def generated_list(self):
        append(self.top / "generate_code.sh", f"sed -n '1s/.*/\"&\"/p' {YAML} > torch_npu/first_line.def\n")
        self.source("list", f'{KEPT} =\n#include "torch_npu/first_line.def"\n;\n')
        return lambda: replace(self.top / YAML, "# Each", "# edited-generated_list")

    def header_that_is_asked_for(self):
        self.source("asks", f'#if __has_include("maybe.h")\n{KEPT} = "edited-header_that_is_asked_for";\n#endif\n')
        return lambda: write(self.top / "maybe.h", "")

    def header_that_hides_the_systems(self):
        self.source("hidden", "#include <iso646.h>\n")
        return lambda: write(self.top / "iso646.h", f'{KEPT} = "edited-header_that_hides_the_systems";\n')

    def header_on_cpath(self):
        header = write(self.outside / "outside.h", f'{KEPT} = "first";\n')
        self.source("outside", "#include <outside.h>\n")
        return lambda: replace(header, "first", "edited-header_on_cpath")

    def file_of_the_assembler(self):
        data = write(self.top / "docs/data.txt", "first")
        incbin = 'asm(".section .rodata; .incbin \\"" TOP "/docs/data.txt\\"; .text");\n'
        self.source("assembled", incbin)
        definition = 'COMPILE_DEFINITIONS TOP="${PROJECT_SOURCE_DIR}"'
        append(
            self.top / "CMakeLists.txt", f"set_source_files_properties({OPS}/assembled.cpp PROPERTIES {definition})\n"
        )
        return lambda: write(data, "edited-file_of_the_assembler")

    def script_of_the_linker(self):
        script = write(self.top / "docs/symbols.ld", "first = 1;\n")
        append(
            self.top / "CMakeLists.txt",
            "target_link_options(torch_npu PRIVATE ${PROJECT_SOURCE_DIR}/docs/symbols.ld)\n",
        )
        return lambda: write(script, '"edited-script_of_the_linker" = 1;\n')

    def python_file_that_is_also_read(self):
        module = write(self.top / "torch_npu/about.py", "# first")
        reading = '"RECORD": "", "ABOUT": (ROOT / "torch_npu/about.py").read_text().replace("x", "-"),'
        replace(self.top / "setup.py", '"RECORD": "",', reading)
        return lambda: write(module, "# editedxpython_file_that_is_also_read")

    def file_behind_a_link(self):
        target = write(self.top / "docs/target.py", "# first")
        (self.top / "torch_npu/linked.py").symlink_to("../docs/target.py")
        return lambda: write(target, "# edited-file_behind_a_link")

    def input_of_torchair(self):
        data = write(self.top / "docs/for_torchair.txt", "first")
        append(self.top / "third_party/torchair/torchair/build.sh", 'cp ../../../docs/for_torchair.txt "$1"\n')
        return lambda: write(data, "edited-input_of_torchair")


CASES = [name for name in vars(Cases) if not name.startswith("_") and name != "source"]


def has(ws, text):
    return any(text.encode() in content for content in built_members(ws).values())


@needs_cmake
def test_each_edit_reaches_the_wheel(cloned):
    cases = Cases(cloned)
    env = {"CPATH": str(cases.outside)}
    cloned.configure(cmake="system", env=env)
    edits = {name: getattr(cases, name)() for name in CASES}
    cloned.run("torch_npu")
    for name, edit in edits.items():
        assert not has(cloned, f"edited-{name}")
        edit()
        assert "Retrying with plain" not in cloned.run("torch_npu").output
        assert has(cloned, f"edited-{name}"), name
    assert_as_upstream(cloned, env=env)


def test_ccache_does_not_serve_an_object_that_a_new_header_has_made_wrong(cloned):
    edit = Cases(cloned).header_that_is_asked_for()
    cloned.run("torch_npu")
    edit()
    cloned.run("clean", "torch_npu")
    figures = cloned.run("torch_npu").end_of("torch_npu:build")["figures"]
    assert has(cloned, "edited-header_that_is_asked_for")
    assert figures["compiles"] - figures["cache_hits"] == 1


def test_a_python_file_that_the_script_does_not_pack_stays_out(cloned):
    replace(
        cloned.clone / "setup.py",
        "            copy = ",
        '            if "private" in path.parts:\n                continue\n            copy = ',
    )
    cloned.run("torch_npu")
    write(cloned.clone / "torch_npu/private/secret.py", "# edited-private")
    cloned.run("torch_npu")
    assert not has(cloned, "edited-private")


def test_the_version_macro_reaches_a_file_of_any_name_however_it_is_spelled(cloned):
    uses = "#define JOIN(a, b) a##b\n#ifdef PYTORCH_NPU_VERSION\n"
    uses += "const char *version = JOIN(PYTORCH_NPU_, VERSION);\n#endif\n"
    write(cloned.clone / OPS / "version.ipp", uses)
    write(cloned.clone / USER, '#include "version.ipp"\n')
    cloned.run("torch_npu")
    assert_as_upstream(cloned)


def test_a_header_that_the_script_changes_only_while_it_compiles_is_never_compiled_without_that(cloned):
    write(cloned.clone / "torch_npu/csrc/core/Word.h", '#define WORD "plain"\n')
    write(cloned.clone / USER, f'#include "torch_npu/csrc/core/Word.h"\n{KEPT} = WORD;\n')
    change = '    run("sed", "-i", "s/{}/{}/", "torch_npu/csrc/core/Word.h")\n'
    making = "    build_library(version)\n"
    replace(
        cloned.clone / "setup.py", making, change.format("plain", "edited") + making + change.format("edited", "plain")
    )
    cloned.run("torch_npu")
    append(cloned.clone / USER, "int more;\n")
    cloned.run("torch_npu")
    assert_as_upstream(cloned)


def test_a_stage_that_cannot_be_watched_runs_every_time(cloned):
    data = write(cloned.clone / "docs/data.txt", "# first")
    append(cloned.clone / "generate_code.sh", "env -i /bin/cp docs/data.txt torch_npu/data.py\n")
    assert "generators: a program does not load the watcher" in cloned.run("torch_npu").output
    write(data, "# edited-unwatched")
    cloned.run("torch_npu")
    assert has(cloned, "edited-unwatched")


def test_a_release_reuses_nothing(cloned):
    cloned.run("torch_npu", "local_version=acme.1")
    write(cloned.clone / "torch_npu/utils/__init__.py", "ANSWER = 1\n")
    cloned.run("torch_npu")
    log = cloned.log("torch_npu:build")
    assert "the code was generated" in log
    assert "torchair was built" in log
    assert "taken from the cache" not in log


def test_a_second_terminal_builds_the_edit_that_was_saved_during_the_first_ones_run(cloned):
    pause = f"touch {cloned.root}/paused; until [ -e {cloned.root}/go ]; do sleep 0.05; done\n"
    append(cloned.clone / "third_party/Tensorpipe/build.sh", pause)
    first = cloned.start("torch_npu")
    wait_for((cloned.root / "paused").exists)
    write(cloned.clone / "torch_npu/late.py", "# edited-late")
    with open(cloned.root / "second.txt", "w") as output:
        second = cloned.start("torch_npu", stdout=output)
    wait_for(lambda: "running already" in (cloned.root / "second.txt").read_text())
    write(cloned.root / "go", "")
    assert (first.wait(), second.wait()) == (0, 0)
    assert has(cloned, "edited-late")


def test_a_compile_that_begins_to_read_a_copy_gets_its_present_content(cloned):
    original = write(cloned.clone / "docs/word.h", '#define WORD "first word"\n')
    copy = 'import shutil; shutil.copyfile("docs/word.h", "torch_npu/csrc/copied.h")\n'
    write(
        cloned.clone / "ci/build.sh",
        (cloned.clone / "ci/build.sh").read_text().replace("\n", f"\npython3 -c '{copy}'\n", 1),
    )
    cloned.run("torch_npu")
    write(original, '#define NEW_WORD "second word"\n')
    assert "nothing is compiled" in cloned.run("torch_npu").output
    source = cloned.clone / OPS / "MulKernelNpuOpApi.cpp"
    write(source, source.read_text() + '#include "torch_npu/csrc/copied.h"\nconst char *word = NEW_WORD;\n')
    cloned.run("torch_npu")
    replace(original, "second", "third")
    cloned.run("torch_npu")
    assert b"third word" in built_members(cloned)["torch_npu/lib/libtorch_npu.so"]


def test_a_python_file_that_was_changed_in_the_build_tree_never_reaches_the_wheel(finished):
    module = "torch_npu/utils/__init__.py"
    write(finished.clone / module, "ANSWER = 1\n")
    finished.run("clone")
    write(finished.tree / module, "ANSWER = 2\n")
    finished.run("torch_npu")
    assert built_members(finished)[module] == b"ANSWER = 1\n"
