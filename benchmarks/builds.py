"""Cold, after an edit, and on the next machine."""

import os
import shutil
import statistics
import subprocess
import time
from functools import partial

from harness import Result, Workspace, members, replace

from benchmarks import shape
from benchmarks.project import GENERATOR_SECONDS, Project
from benchmarks.turns import in_turns
from npubuild.demo.inputs import git
from npubuild.engine.events import read_events
from npubuild.files import empty_folder, sha256_of
from npubuild.sources.build_tree import BuildTree

EDITS = 5
# Seconds. The baseline's turns are twice as long, so that both cold builds end at about the same time.
TURN = 5


def timed(action, *words, **options):
    started = time.monotonic()
    result = action(*words, **options)
    return time.monotonic() - started, result


def objects(tree):
    return {path.name: sha256_of(path) for path in tree.glob("build/CMakeFiles/torch_npu.dir/**/*.o")}


def compared(case, by_hand, ours, target, generates=True):
    """A row with the imitated generators, and one without. They run alone, so their time can be subtracted."""
    without = (by_hand - GENERATOR_SECONDS, ours - GENERATOR_SECONDS if generates else ours)
    for label, (baseline, own) in {"": (by_hand, ours), ", less the imitated 31 s": without}.items():
        met = baseline / own >= target if target else None
        yield (
            case + label,
            f"{baseline:.1f} s",
            f"{own:.1f} s",
            f"{baseline / own:.2f}x",
            f"{target}x" if target else "",
            met,
        )


class ByHand:
    """ci/build.sh in a copy of the same patched clone, with the same GCC, CMake, Python and jobs."""

    def __init__(self, ws, folder):
        self.tree = shutil.copytree(ws.clone, folder / "by-hand", symlinks=True)
        for name in BuildTree(ws.tree).origin["unpatched"]:
            shutil.copy(ws.tree / name, self.tree / name)
        work = ws.root / "work"
        self.env = {
            "PATH": f"{work}/gcc/bin:{work}/cmake/bin:{work}/python/venv/bin:/usr/bin:/bin",
            "CC": f"{work}/gcc/prefix/bin/gcc",
            "CXX": f"{work}/gcc/prefix/bin/g++",
            "MAX_JOBS": str(len(os.sched_getaffinity(0))),
            "CCACHE_DIR": str(folder / "by-hand-ccache"),
            # These change no time, and make the objects comparable.
            "CXXFLAGS": f"-ffile-prefix-map={work}/python/venv=/venv -ffile-prefix-map={work}/gcc/prefix=/gcc",
            "SOURCE_DATE_EPOCH": git(self.tree, "log", "-1", "--format=%ct"),
        }

    def start(self, **env):
        command = ["bash", "ci/build.sh", "--python=3.12"]
        with open(self.tree.with_suffix(".log"), "wb") as log:
            return subprocess.Popen(command, cwd=self.tree, env=self.env | env, stdout=log, stderr=log)


def measure(real, folder, files):
    settings = real.settings()
    real.workspace(settings).run("cmake")  # builds the toolchains unless the slow lane has
    empty_folder(folder)
    shutil.copytree(settings["cache"], folder / "cache", ignore=shutil.ignore_patterns("ccache"))
    settings |= {
        "cache": folder / "cache",
        "repo": real.stand_in(folder / "git", Project(files / 1082, real.published_wheel(), folder)),
    }
    ws = Workspace(folder / "first", settings)
    ws.run("gcc", "cmake", "clone", "python")
    by_hand = ByHand(ws, folder)
    yield from shape.measure(ws, folder)

    cold_by_hand, cold = in_turns(
        (partial(by_hand.start, CCACHE_DISABLE="1", PYTHONHASHSEED="0"), 2 * TURN),  # an empty ccache only slows it
        (partial(ws.start, "torch_npu"), TURN),
    )
    yield from compared("Cold", cold_by_hand, cold, 2)
    result = Result(0, "", list(read_events(ws.runs()[0])))
    figures, theirs, ours = result.end_of("torch_npu:build")["figures"], objects(by_hand.tree), objects(ws.tree)
    headers = f"{figures['headers']} headers, used by {figures['with_header']} files"
    same = sum(theirs[name] == ours.get(name) for name in theirs)
    yield "Cold: identical objects", "", headers, f"{same} of {len(theirs)}", "all", theirs == ours

    ws.run()
    yield from _after_an_edit(ws, by_hand)

    warm = Workspace(folder / "next/box", settings)
    shutil.copy(ws.root / "npubuild.lock", warm.root)
    seconds, result = timed(warm.run)
    yield from compared("New workspace, warm cache", cold_by_hand, seconds, 10)
    figures = result.end_of("torch_npu:build")["figures"]
    hits = figures["cache_hits"] / figures["compiles"]
    yield (
        "New workspace: cache hits",
        "",
        f"{figures['cache_hits']} of {figures['compiles']}",
        f"{hits:.0%}",
        "95%",
        hits >= 0.95,
    )
    compiled = len({"gcc:make", "cmake:make"} & set(result.ran))
    yield "New workspace: toolchains compiled", "", "", str(compiled), "0", not compiled
    return warm


def _edit(tree, number):
    file = next(tree.glob(f"third_party/op-plugin/op_plugin/ops/aclops_{number:04}.cpp"))
    replace(file, "sizes.size();", "sizes.size() + 1;")


def _one_quick_build(ws, number):
    before = objects(ws.tree)
    _edit(ws.clone, number)
    seconds, result = timed(ws.run)
    build, log = result.end_of("torch_npu:build")["figures"], ws.log("torch_npu:build")
    others = {
        "make": build["upstream_seconds"],
        "pip": result.end_of("install:wheel")["figures"]["pip_seconds"],
        "checks": sum(result.end_of(step)["seconds"] for step in ("verify:import", "verify:device")),
    }
    changed = sum(digest != before[name] for name, digest in objects(ws.tree).items())
    stages = sum(line in log for line in ("the code was generated", "torchair was built"))
    times = {"all": seconds, "own": seconds - sum(others.values()), **others}
    return times, (build["compiles"], changed, stages)


def _after_an_edit(ws, by_hand):
    _edit(by_hand.tree, 0)
    by_hand_seconds, status = timed(lambda: by_hand.start().wait())
    assert not status, "see by-hand.log"
    times, work = zip(*(_one_quick_build(ws, number) for number in range(EDITS)), strict=True)
    median = {name: statistics.median(each[name] for each in times) for name in times[0]}
    yield from compared("One .cpp edited, to a verified install", by_hand_seconds, median["all"], 0, generates=False)
    compiles, _, stages = max(work)
    yield "Edit: objects compiled; other stages run", "", "", f"{compiles}; {stages}", "1; 0", set(work) == {(1, 1, 0)}
    others = ", ".join(f"{name} {median[name]:.1f} s" for name in ("make", "pip", "checks"))
    yield "Edit: npubuild's own time", "", f"besides {others}", f"{median['own']:.2f} s", "1 s", median["own"] < 1
    quick = members(ws.wheel)
    ws.run("forget", "torch_npu")
    ws.run()
    same = quick == members(ws.wheel)
    yield "Edit: contents against the whole script's wheel", "", "", "same" if same else "differ", "same", same
