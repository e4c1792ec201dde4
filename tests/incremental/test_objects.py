"""Getting objects, with the real compiler, ccache, distccd and Redis."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import Workspace, replace, wait_for, write
from servers import free_port

from npubuild.demo.inputs import SUBMODULES, commit_all
from npubuild.incremental import toolbox
from npubuild.incremental.dev.policy import DEFAULT, DEV
from npubuild.incremental.objects.arguments import unit_of
from npubuild.incremental.objects.ccache import why_remote_is_unusable
from npubuild.incremental.objects.pch import opening_includes
from npubuild.incremental.profile import BuildOptions
from npubuild.incremental.tracing.observations import DiskState
from npubuild.incremental.tracing.watcher import Invocation

needs_ccache = pytest.mark.skipif(not shutil.which("ccache"), reason="needs ccache")
FILES = 14
COMPILERS = {name: shutil.which(name) for name in ("gcc", "g++")}


def toolbox_for(work, tree, jobs=1, **options):
    return toolbox.Toolbox(BuildOptions(work, COMPILERS, "id", jobs, **options), DiskState(work, tree))


class Project:
    def __init__(self, root, header="#pragma once\n"):
        self.root, self.build = root, root / "build"
        write(root / "include/outer.h", f'{header}#include "inner.h"\nextern int declared;\n')
        write(root / "include/inner.h", "#pragma once\ninline int value() { return 1; }\n")
        write(root / "src/beside.h", "#pragma once\ninline const char *where() { return __FILE__; }\n")
        text = '// c\n#include "outer.h"\n#include "beside.h"\nconst char *f() { return where() + value() + N; }\n'
        self.sources = [write(root / f"src/{n}.cpp", text.replace("N", str(n))) for n in range(FILES)]
        self.flags = ["-O2", f"-I{root}/include", "-Wl,-z,now"]

    def compile(self, jobs=1, **options):
        """Return the compiler's figures, having checked each object against the bare compiler's."""
        commands = [[*self.flags, "-o", f"{path.stem}.o", "-c", str(path)] for path in self.sources]
        listed = [
            {"directory": str(self.build), "command": " ".join(["g++", *words]), "file": words[-1]}
            for words in commands
        ]
        write(self.build / "compile_commands.json", json.dumps(listed))
        shutil.rmtree(self.build / "npubuild/objects", ignore_errors=True)  # so that every file is compiled
        tools = toolbox_for(self.root, self.root, jobs, **options)

        maps = [f"-ffile-prefix-map={self.root}=.", f"-ffile-prefix-map={self.root}/="]

        def one(words):
            made = self.build / words[-3]
            subprocess.run(
                [COMPILERS["g++"], *maps, *words[:-4], "-o", f"{made}.bare", *words[-2:]],
                check=True,
            )
            subprocess.run([tools.folder / "g++", "-MD", *words], cwd=self.build, check=True)
            assert made.read_bytes() == made.with_suffix(".o.bare").read_bytes()
            dependencies = made.with_suffix(".d").read_text()
            assert "inner.h" in dependencies
            assert "opening.h" not in dependencies

        with ThreadPoolExecutor(jobs) as pool:
            list(pool.map(one, commands))
        tools.builder.finish()
        return tools.compiler.figures()


def test_a_source_of_two_targets_counts_as_two_files(tmp_path, capfd):
    source, build = write(tmp_path / "shared.cpp", "int shared;\n"), tmp_path / "build"
    builder = toolbox_for(tmp_path, tmp_path).builder
    commands = [[COMPILERS["g++"], "-o", f"{target}.o", "-c", str(source)] for target in "ab"]
    assert builder.get_all([unit_of(Invocation(argv, str(build), dict(os.environ))) for argv in commands]) is None
    told = [json.loads(line)["progress"] for line in capfd.readouterr().out.splitlines() if '"done"' in line]
    assert [(each["done"], each["total"]) for each in told] == [(0, 2), (1, 2), (2, 2)]


@pytest.mark.parametrize("cached", [False, pytest.param(True, marks=needs_ccache)])
def test_one_header_serves_the_group_while_it_is_current(tmp_path, cached):
    project, options = Project(tmp_path / "p"), {"object_cache": tmp_path / "ccache" if cached else None}
    assert project.compile(**options) == {"compiles": FILES, "cache_hits": 0, "headers": 1, "with_header": FILES}
    inner = project.root / "include/inner.h"
    was = inner.stat()
    replace(inner, "return 1", "return 2")
    os.utime(inner, ns=(was.st_atime_ns, was.st_mtime_ns))
    assert project.compile(**options)["headers"] == 1
    project.flags[0] = "-O1"
    assert project.compile(jobs=4, **options)["headers"] == 1


@needs_ccache
def test_objects_made_with_a_header_are_shared_safely(tmp_path):
    first, second = Project(tmp_path / "first"), Project(tmp_path / "deeper/second")
    first.compile(object_cache=tmp_path / "ccache")
    assert second.compile(object_cache=tmp_path / "ccache")["cache_hits"] == FILES
    listed = {(second.build / name).resolve() for name in (second.build / "0.d").read_text().split()}
    assert second.root / "include/inner.h" in listed
    replace(second.root / "include/inner.h", "return 1", "return 2")
    assert second.compile(object_cache=tmp_path / "ccache")["cache_hits"] == 0


@pytest.mark.parametrize(
    ("said", "remote", "fault"),
    [
        ("ccache version 3.7.12", "redis://host", "needs 4.4 or later"),
        ("ccache version 4.6\nFeatures: file-storage redis-storage", "redis+unix:/socket", "needs 4.7 or later"),
        ("ccache version 4.6\nFeatures: file-storage http-storage", "redis://host", "without support for redis"),
        ("ccache version 4.7.5\nFeatures: file-storage redis+unix-storage redis-storage", "redis://host", ""),
    ],
)
def test_a_remote_store_is_checked_against_the_installed_ccache(tmp_path, said, remote, fault):
    found = why_remote_is_unusable(str(write(tmp_path / "ccache", f"#!/bin/sh\necho '{said}'\n", 0o755)), remote)
    assert (fault in found, bool(found)) == (True, bool(fault))


@needs_ccache
def test_an_object_with_the_date_is_not_taken_from_another_days_build_by_a_ccache_that_ignores_the_date(tmp_path):
    """As 3.7 does."""
    ignoring = "SOURCE_DATE_EPOCH=1 CCACHE_SLOPPINESS=$CCACHE_SLOPPINESS,time_macros"
    write(tmp_path / "old/ccache", f'#!/bin/sh\n{ignoring} exec {shutil.which("ccache")} "$@"\n', 0o755)
    source = write(tmp_path / "dated.c", "const char day[] = __DATE__;\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{tmp_path}/old:{os.environ['PATH']}")
        for build, epoch, day in (("a", 0, b"Jan  1 1970"), ("b", 86400, b"Jan  2 1970"), ("c", 0, b"Jan  1 1970")):
            shutil.rmtree(tmp_path / "build", ignore_errors=True)
            tools = toolbox_for(tmp_path, tmp_path, object_cache=tmp_path / "cache")
            env = {**os.environ, "SOURCE_DATE_EPOCH": str(epoch)}
            subprocess.run([tools.folder / "gcc", "-c", source, "-o", "dated.o"], cwd=tmp_path, env=env, check=True)
            assert day in (tmp_path / "dated.o").read_bytes()
            assert tools.compiler.figures()["cache_hits"] == (build == "c")


def test_no_header_without_guards_disk_the_setting_or_files_left_to_use_it(tmp_path, monkeypatch):
    assert Project(tmp_path / "unguarded", header="").compile()["with_header"] == 0
    assert Project(tmp_path / "off").compile(precompiles_headers=False)["with_header"] == 0
    assert Project(tmp_path / "idle").compile(jobs=FILES)["headers"] == 0
    monkeypatch.setattr(toolbox, "MAX_HEADER_BYTES", 1 << 20)
    assert Project(tmp_path / "full").compile()["with_header"] == 0


def test_each_groups_header_is_made_once_whatever_the_jobs(tmp_path):
    project = Project(tmp_path)
    write(tmp_path / "include/other.h", '#pragma once\n#include "outer.h"\n')
    text = project.sources[0].read_text().replace("outer.h", "other.h")
    project.sources += [write(tmp_path / f"src/more{number}.cpp", text) for number in range(FILES)]
    assert project.compile(jobs=6)["headers"] == 2


def test_a_damaged_header_means_a_plain_compile(tmp_path):
    project = Project(tmp_path)
    project.compile()
    next(project.build.rglob("*.gch")).write_bytes(b"damaged")
    assert project.compile()["with_header"] == 0


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            '\ufeff/* a\n#include <no> */\r\n#include <a> // 中\r\n\r\n# include "b"\nint x;\n#include <c>',
            ["<a>", '"b"'],
        ),
        ("#define X\n#include <a>\n", []),
        ("#include <a>\n#ifdef X\n#include <b>\n#endif\n", ["<a>"]),
        ("// continued \\\n#include <a>\n", []),
    ],
)
def test_opening_includes(tmp_path, text, expected):
    assert opening_includes(str(write(tmp_path / "a.cpp", text))) == expected


@pytest.fixture
def public():
    """A folder that distccd can still read once it has given up root."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@contextmanager
def daemon(command, log, ready):
    with open(log, "w") as file:
        process = subprocess.Popen(command, stdout=file, stderr=file, start_new_session=True, cwd=log.parent)
    try:
        wait_for(lambda: ready in log.read_text())
        yield process
    finally:
        stop(process)


def stop(process):
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.mark.skipif(
    not all(map(shutil.which, ("distccd", "redis-server", "ccache"))), reason="needs distcc, Redis, ccache"
)
def test_a_build_survives_the_loss_of_its_helpers(demo, upstream, public):
    ops = upstream / "op-plugin/op_plugin/ops"
    for number in range(30):
        write(ops / f"More{number}.cpp", (ops / "AddKernelNpuOpApi.cpp").read_text().replace("op_add", f"op_{number}"))
    commit_all(upstream / "op-plugin", {})
    commit_all(upstream / "pytorch", SUBMODULES["pytorch"])
    ports = [free_port() for _ in range(3)]

    def box(name, **settings):
        ws = Workspace(public / name, {**demo.settings, **settings})
        shutil.copytree(demo.root / "cache", ws.root / "cache", ignore=shutil.ignore_patterns("ccache"))
        return ws

    def worker(name, port, **settings):
        ws = box(name, distcc_allow="127.0.0.1", distcc_listen=f"127.0.0.1:{port}", **settings)
        ws.run("distcc_worker", "ignore_checks=disk,compiler")
        return daemon([ws.root / "work/distcc_worker/serve", "--log-level=info"], ws.root / "log", "listening on")

    def objects(ws):
        return {path.name: path.read_bytes() for path in ws.tree.glob("build/CMakeFiles/**/*.o")}

    def compiled(name):
        return (public / name / "log").read_text().count("COMPILE_OK")

    demo.run("torch_npu", "ccache=false", "pch=false")
    team = {
        "distcc": f"127.0.0.1:{ports[0]}/2,127.0.0.1:{ports[1]}/2",
        "ccache_remote": f"redis://127.0.0.1:{ports[2]}",
    }
    redis = ["redis-server", "--bind", "127.0.0.1", "--port", str(ports[2]), "--save", ""]
    with (
        worker("worker", ports[0]) as distccd,
        worker("stranger", ports[1], gcc="system"),
        daemon(redis, demo.root / "redis.log", "Ready to accept") as store,
    ):
        served = box("served", **team)
        assert f"worker 127.0.0.1:{ports[1]}/2 is not used" in served.run("torch_npu").output
        assert (compiled("worker") > 5, compiled("stranger")) == (True, 0)
        teammate = box("teammate", ccache_remote=team["ccache_remote"])
        assert teammate.run("torch_npu").end_of("torch_npu:build")["figures"]["cache_hits"] > 30

        subprocess.run(["redis-cli", "-p", str(ports[2]), "flushall"], check=True, capture_output=True)
        orphaned, before = box("orphaned", **team), compiled("worker")
        run = orphaned.start("torch_npu")
        wait_for(lambda: compiled("worker") > before + 2)
        stop(distccd)
        stop(store)
        assert len(objects(orphaned)) < len(objects(demo))
        assert run.wait() == 0
    assert objects(served) == objects(teammate) == objects(orphaned) == objects(demo)


@pytest.mark.parametrize(("policy", "compiles"), [(DEV, [2, 1, 2]), (DEFAULT, [2, 2, 2])])
def test_only_a_dev_build_keeps_a_lone_compile_that_names_no_changed_declaration(tmp_path, policy, compiles):
    """The first source is always compiled, to show that the header has no mistake."""
    code, counted = '#include "api.h"\nint f() { return used(); }\n', []
    sources = [write(tmp_path / f"tree/{name}.cpp", code) for name in ("first", "module")]
    for text in ("int used();\n", "int used();\nint other();\n", "long used();\nint other();\n"):
        write(tmp_path / "tree/api.h", text)
        tools = toolbox_for(tmp_path, tmp_path / "tree", policy=policy)
        for source in sources:
            command = [tools.folder / "g++", "-c", source, "-o", f"{source.stem}.o"]
            subprocess.run(command, cwd=tools.builder.build, check=True)
        tools.builder.finish()
        counted.append(tools.compiler.figures()["compiles"])
    assert counted == compiles
