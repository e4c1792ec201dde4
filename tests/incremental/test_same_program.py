"""A dev build must give the program that GCC gives. The neighbours and the declarations are random."""

import json
import os
import random
import shutil
import subprocess
from dataclasses import replace

import pytest
from harness import write

from npubuild.incremental.dev.clang import write_clang_wrapper
from npubuild.incremental.dev.policy import DEV
from npubuild.incremental.objects.arguments import unit_of
from npubuild.incremental.profile import BuildOptions
from npubuild.incremental.toolbox import Toolbox
from npubuild.incremental.tracing.observations import DiskState
from npubuild.incremental.tracing.watcher import Invocation

CLANG = shutil.which("clang++")
COMPILERS = {name: shutil.which(name) for name in ("gcc", "g++")}
pytestmark = pytest.mark.skipif(not CLANG, reason="needs Clang")

# These lie outside the tree, as torch's do. The comment makes the first large enough to be worth a base.
LIBRARY = {
    "lib.h": f"""#pragma once
/* {"x" * 20_000} */
#ifndef LIB_MODE
#define LIB_MODE 1
#endif
#define LIB_IS_THERE
#define CHECKED(x) 80
inline long lib(long) {{ return 10; }}
struct Padded {{ char small; long large; }};
static long mode() {{ return LIB_MODE; }}
long here(long line = __builtin_LINE());
""",
    "more.h": "#pragma once\n#include <lib.h>\ninline long lib(int) { return 20; }\n",
    "list.h": "7,\n",
}
HEADERS = {
    "mode.h": "#pragma once\n#define LIB_MODE 2\n#include <lib.h>\n",
    "asks.h": "#pragma once\n#ifdef LIB_IS_THERE\n#define EARLY 0\n#else\n#define EARLY 100\n#endif\n",
    "common.h": '#pragma once\n#include "api.h"\n#define PASTE(a, b) a##b\nlong (CHECKED)(long);\n',
    "table.h": "#pragma once\nstatic long table[] = {\n#include <list.h>\n};\n",
}
OPENINGS = [
    *[['#include "common.h"']] * 5,
    ['#include "common.h"', "#include <more.h>"],
    ['#include "mode.h"', '#include "common.h"'],
    ['#include "asks.h"', '#include "common.h"'],
    ['#include "table.h"', '#include "common.h"'],
    ["#include <lib.h>", '#include "common.h"'],
    ["#define LIB_MODE 3", '#include "common.h"'],
    ["#ifndef OTHER", "#define LIB_MODE 4", "#endif", '#include "common.h"'],
    ["#if 0", "#include <more.h>", "#endif", '#include "common.h"'],
]
# Each file takes one of each list, so neighbours have the same names with other meanings.
OWN_CODE = [
    [f"static long helper({type}) {{ return {value}; }}" for value, type in enumerate(["int", "long", "double"])],
    [f"namespace {{ const long limit = {value}; }}" for value in (3, 5)],
    [
        "#ifndef EARLY\n#define EARLY 7\n#endif",
        "#undef EARLY\n#define EARLY 9",
        "#ifndef EARLY\nenum { EARLY };\n#endif",
    ],
]
TERMS = [
    *("helper(1)", "limit", "EARLY", "mode()", "lib(1)", "__LINE__", "here()", "CHECKED(1)"),
    *("one(1)", "PASTE(o, ne)(1)", "sizeof(PASTE(tw, o)(1))", "three()", "Functions::four(1)"),
]
API = """\
#pragma once
#include <lib.h>
template <class, class> struct Id { static const int id = 2; };
struct Reg { Reg(long); };
long one(long x, long y = 1);
long two(long x);
long pick(long x);
long three(long x = pick(1));
long pick(int x);
struct Functions {
static long four(long x);
};
"""
EDITS = [
    ("long y = 1", "long y = 2"),
    ("long two(long x);", "long two(long x);\nchar two(int x);"),
    ("long two(long x);", "long one(int x);\nlong two(long x);"),
    ("static long four(long x);", "static long four(long x);\nstatic long four(int x);"),
    ("static long four(long x);", "static long fresh(long x);\nstatic long four(long x);"),
    ("long two(", "// a remark\nlong two("),
    ("struct Functions", "static Reg r(Id<char, int>::id);\nstruct Functions"),
    ("long three(long x = pick(1));\nlong pick(int x);", "long pick(int x);\nlong three(long x = pick(1));"),
    ("struct Reg {", "static long early = here();\nstruct Reg {"),
    ("#include <lib.h>", "#include <lib.h>\n"),
]
DEFINITIONS = """\
#include <stdio.h>
long registered, lines;
struct Reg { Reg(long); };
Reg::Reg(long x) { registered += x; }
long here(long line) { return lines += line, line; }
long one(long x, long y) { return x + y; }
long one(int x) { return 30; }
long pick(long) { return 40; }
long pick(int) { return 50; }
long CHECKED(long) { return 90; }
long three(long x) { return x; }
struct Functions { static long four(long); static long four(int); };
long Functions::four(long) { return 60; }
long Functions::four(int) { return 70; }
"""


class Project:
    def __init__(self, root, texts, more=(), flags=()):
        self.work, self.tree, self.build = root, root / "tree", root / "tree/build"
        for name, text in LIBRARY.items():
            write(root / "library" / name, text)
        for name, text in {**HEADERS, "api.h": API}.items():
            write(self.tree / "include" / name, text)
        for name, text in dict(more).items():
            write(root / name, text)
        calls = "".join(f'long r{n}(); printf("%ld ", r{n}());\n' for n in range(len(texts)))
        main = f'{DEFINITIONS}int main() {{ {calls} printf("%ld %ld", registered, lines); }}\n'
        self.sources = [write(self.tree / f"{n}.cpp", text) for n, text in enumerate([*texts, main])]
        self.flags = [f"-I{self.tree}/include", f"-isystem{root}/library", *flags]
        self.commands = [
            [COMPILERS["g++"], *self.flags, "-o", f"{each.stem}.o", "-c", str(each)] for each in self.sources
        ]
        listed = [{"directory": str(self.build), "command": " ".join(each), "file": each[-1]} for each in self.commands]
        write(self.build / "compile_commands.json", json.dumps(listed))
        write_clang_wrapper(root / "clang++", CLANG, COMPILERS["g++"])

    def output_of(self, *words):
        made = subprocess.run([COMPILERS["g++"], "-w", *words, "-o", "program"], cwd=self.build, capture_output=True)
        return None if made.returncode else subprocess.check_output(self.build / "program", text=True)

    def build_and_compare(self, object_cache=None):
        """Returns the compiler, or None if neither GCC nor the dev build accepts the sources."""
        options = BuildOptions(self.work, COMPILERS, "id", 2, policy=DEV, clang=self.work / "clang++", clang_id="id")
        tools = Toolbox(replace(options, object_cache=object_cache), DiskState(self.work, self.tree), "abc1234")
        units = [unit_of(Invocation(argv, str(self.build), dict(os.environ))) for argv in self.commands]
        tools.builder.plan(units, {})
        failure = tools.builder.get_all(units)
        tools.builder.finish()
        ours = None if failure else self.output_of(*(unit.object for unit in units))
        assert ours == self.output_of(*self.flags, *self.sources)
        return tools.compiler if ours else None


def random_source(chance, number):
    terms = "".join(f"sum = sum * 3 + {term};\n" for term in chance.sample(TERMS, 4))
    lines = [*chance.choice(OPENINGS), *map(chance.choice, OWN_CODE)]
    return "\n".join([*lines, f"long r{number}() {{ long sum = 0;\n{terms}return sum; }}\n"])


@pytest.mark.parametrize("seed", range(2))
def test_random_neighbours_and_declarations_give_gccs_program(tmp_path, seed):
    chance = random.Random(seed)
    project, header = Project(tmp_path, [random_source(chance, number) for number in range(12)]), API
    assert project.build_and_compare().figures()["with_header"] >= 3
    compiles = []
    for old, new in [EDITS[4], *chance.sample(EDITS, 4)]:
        write(project.tree / "include/api.h", header.replace(old, new, 1))
        if compiler := project.build_and_compare():
            header = header.replace(old, new, 1)
            compiles.append(compiler.figures()["compiles"])
            assert not compiler.refused
    assert compiles[0] < 12


@pytest.mark.slow
def test_many_more_random_programs_are_gccs(tmp_path):
    for seed in range(2, 30):
        test_random_neighbours_and_declarations_give_gccs_program(tmp_path / str(seed), seed)


def test_no_library_header_is_moved_before_what_it_depends_on_or_into_a_file_without_it(tmp_path):
    body = "int code();\n#ifndef EARLY\n#define EARLY 0\n#endif\nlong r{}() {{ return mode() + lib(1) + EARLY; }}\n"
    openings = [*OPENINGS, *[["#include <more.h>", '#include "common.h"']] * 3]
    project = Project(tmp_path, ["\n".join([*lines, body.format(n)]) for n, lines in enumerate(openings)])
    # mode.h, asks.h, table.h, the two files that define LIB_MODE, and main's file get none.
    assert project.build_and_compare().figures()["with_header"] == len(openings) - 5


@pytest.mark.parametrize(
    ("includes", "value", "more"),
    [
        ("<conf.h> <lib.h>", "mode()", {"library/conf.h": "#define LIB_MODE 2\n"}),
        (
            '"h.h"',
            "early",
            {"h.h": "#ifdef LIB_IS_THERE\nenum { early };\n#else\nenum { early = 9 };\n#endif\n#include <lib.h>"},
        ),
        ('"h.h"', "sizeof(Padded)", {"h.h": "#pragma pack(push, 1)\n#include <lib.h>\n#pragma pack(pop)\n"}),
    ],
    ids=["a library's configuration", "a test before the include", "a pragma"],
)
def test_a_base_passes_no_header_that_depends_on_the_order(tmp_path, includes, value, more):
    plain = [f"#include <lib.h>\nlong r{n}() {{ return mode(); }}\n" for n in range(4)]
    odd = "".join(f"#include {name}\n" for name in includes.split()) + f"long r4() {{ return {value}; }}\n"
    more = {name if "/" in name else f"tree/include/{name}": text for name, text in more.items()}
    assert Project(tmp_path, [*plain, odd], more).build_and_compare().figures()["with_header"] == 4


def test_no_layer_holds_a_header_that_sets_a_macro_each_time(tmp_path):
    level = "#undef LEVEL\n#define LEVEL {}\n"
    more = {"tree/include/each.h": level.format(1), "tree/include/once.h": "#pragma once\n" + level.format(2)}
    texts = [f'#include "each.h"\n#include "once.h"\nlong r{n}() {{ return LEVEL; }}\n' for n in range(5)]
    assert Project(tmp_path, texts, more).build_and_compare().figures()["with_header"] == 0


def test_a_header_gets_the_real_commit_although_warnings_are_off(tmp_path):
    more = {"tree/include/h.h": "inline long first() { return REV[0]; }\n"}
    assert Project(
        tmp_path, ['#include "h.h"\nlong r0() { return first(); }\n'], more, ["-w", '-DREV="abc1234"']
    ).build_and_compare()


def test_a_folder_with_a_chinese_name_gets_headers_and_keeps_no_stale_object(tmp_path):
    texts = [f"#include <lib.h>\nlong r{n}() {{ return mode(); }}\n" for n in range(4)]
    texts.append('#define MAKE long r4() { return __LINE__; }\n#include "h.h"\n#undef MAKE\n')
    project = Project(tmp_path / "工作", texts, {"tree/include/h.h": "MAKE\n"})
    assert project.build_and_compare().figures()["with_header"] == 4
    write(project.tree / "include/h.h", "// a remark\nMAKE\n")
    assert project.build_and_compare().figures()["compiles"] == 1


def test_a_new_declaration_keeps_files_whose_library_asks_for_lines(tmp_path):
    project = Project(tmp_path, [f'#include "common.h"\nlong r{n}() {{ return here(); }}\n' for n in range(5)])
    project.build_and_compare()
    write(project.tree / "include/api.h", API.replace(*EDITS[4]))
    assert project.build_and_compare().figures()["compiles"] == 1  # it shows that the header has no mistake


def test_a_librarys_macro_survives_a_layer_that_declares_its_name(tmp_path):
    project = Project(tmp_path, [f'#include "common.h"\nlong r{n}() {{ return CHECKED(1); }}\n' for n in range(5)])
    assert project.build_and_compare().figures()["headers"] == 2


def test_a_damaged_header_is_made_again(tmp_path):
    project = Project(tmp_path, [f'#include "common.h"\nlong r{n}() {{ return {n}; }}\n' for n in range(5)])
    made = project.build_and_compare().figures()["headers"]
    for header in project.build.rglob("*.pch"):
        header.write_bytes(b"damaged")
    write(project.sources[0], project.sources[0].read_text().replace("0;", "9;"))
    compiler = project.build_and_compare()
    assert (compiler.figures()["headers"], compiler.figures()["with_header"], compiler.refused) == (made, 1, [])


def test_gcc_compiles_a_call_that_clang_would_make_abort(tmp_path):
    prelude = "struct S { S() {} S(const S&) {} };\nstatic long f(int x, ...) { return x; }\n"
    project = Project(tmp_path, [prelude + "long r0() { return f(4, S()); }\n"])
    assert project.build_and_compare().refused == project.sources[:1]


@pytest.mark.skipif(not shutil.which("ccache"), reason="needs ccache")
def test_an_object_that_used_a_layer_serves_a_new_build_folder(tmp_path):
    texts = [f'#include "common.h"\nlong r{n}() {{ return {n}; }}\n' for n in range(5)]
    assert Project(tmp_path, texts).build_and_compare(tmp_path / "ccache").figures()["headers"] == 2
    shutil.rmtree(tmp_path / "tree/build")
    figures = Project(tmp_path, texts).build_and_compare(tmp_path / "ccache").figures()
    assert (figures["cache_hits"], figures["compiles"]) == (6, 6)
