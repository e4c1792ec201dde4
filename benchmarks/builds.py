"""Cold, on the next machine, and after each kind of edit: for the generated project, or for any checkout."""

import re
import shutil
import statistics
import time
from functools import partial

from harness import Result, Workspace

from benchmarks.by_hand import ByHand
from benchmarks.edits import edits_for
from benchmarks.turns import in_turns
from npubuild.core.files import sha256_of
from npubuild.engine.events import read_events

# Seconds, for the baseline, npubuild and its dev build. They differ so that all three end at about the same time.
TURNS = (10, 5, 3)
_READY = ("gcc", "cmake", "clone", "python")


def timed(action, *words, **options):
    started = time.monotonic()
    result = action(*words, **options)
    return time.monotonic() - started, result


def objects(tree):
    folder = tree / "build/CMakeFiles/torch_npu.dir"
    return {path.relative_to(folder): sha256_of(path) for path in folder.rglob("*.o")}


def compared(case, by_hand, ours, target=None):
    cells = case, f"{by_hand:.1f} s", f"{ours:.1f} s", f"{by_hand / ours:.1f}x"
    if target is None:
        return *cells, "", None
    return *cells, f"{target}x", by_hand / ours >= target


def measure(ws, source, folder):
    """`source` is a copy that may be edited. `ws` is a new workspace for it, with no object or stage in its cache."""
    ws.run(*_READY)
    by_hand = ByHand(ws, source, folder)
    yield from _cold(ws, by_hand, Workspace(folder / "dev", {**ws.settings, "build_type": "dev"}))
    ws.run()
    yield from _next_machine(ws, by_hand, Workspace(folder / "next/box", ws.settings))
    yield from _after_edits(ws, source, by_hand)


def _cold(ws, by_hand, dev):
    dev.run(*_READY)
    # With npubuild's hash seed, so that the generated files can be compared.
    starts = partial(by_hand.start, PYTHONHASHSEED="0"), partial(ws.start, "torch_npu"), partial(dev.start, "torch_npu")
    baseline, ours, quickest = in_turns(*zip(starts, TURNS, strict=True))
    yield compared("Cold", baseline, ours, 2.5)
    figures = Result(0, "", list(read_events(ws.runs()[0]))).end_of("torch_npu:build")["figures"]
    theirs, own = objects(by_hand.tree), objects(ws.tree)
    headers = f"{figures['headers']} headers, used by {figures['with_header']} files"
    same = sum(theirs[name] == own.get(name) for name in theirs)
    yield "Cold: identical objects", "", headers, f"{same} of {len(theirs)}", "all", theirs == own
    yield compared("Cold, `build_type=dev`", baseline, quickest, 4)
    dev.run()


def _next_machine(ws, by_hand, warm):
    by_hand.check_out_again()
    baseline = timed(by_hand.build_install_and_check)[0]
    shutil.copy(ws.root / "npubuild.lock", warm.root)
    before = timed(warm.run, *_READY)[0]
    yield compared("Next machine, warm cache", baseline, timed(warm.run)[0], 10)
    yield "Next machine: toolchains, sources and venv, before that", "", f"{before:.1f} s", "", "", None


def _after_edits(ws, source, by_hand):
    ratios = []
    for edit in edits_for(ws, source):
        edit.make(by_hand.tree)
        baseline = timed(by_hand.build_install_and_check)[0]
        edit.make(source)
        started = time.time()
        ours, result = timed(ws.run)
        yield compared(edit.name, baseline, ours, edit.target)
        yield _stages_row(edit, ws, result)
        if edit.name == "A Python file":
            seconds = result.end_of("verify:wheel")["time"] - started
            size = f"{ws.wheel.stat().st_size / 1e6:.0f} MB"
            yield f"{edit.name}: until the wheel ({size}) is verified", "", "", f"{seconds:.1f} s", "3 s", seconds < 3
        ratios += [baseline / ours] * round(2 * edit.commits)
    median = statistics.median(ratios)
    yield "Edits in upstream's mix: the median", "", "", f"{median:.1f}x", "10x", median >= 10
    short = ws.sha256
    ws.run("forget", "torch_npu")
    ws.run()
    same = short == ws.sha256
    yield "After the edits: against a wheel with no stage reused", "", "", "same" if same else "differs", "same", same


def _stages_row(edit, ws, result):
    log = ws.log("torch_npu:build") if "torch_npu:build" in result.ran else ""
    stages = [stage["name"] for stage in result.end_of("torch_npu:build").get("stages", ())] if log else []
    count = len(re.findall(r"^Building object", log, re.MULTILINE))
    generated, has_torchair = "generators" in stages, bool(re.search(r"^\$ \S*make .*torchair", log, re.MULTILINE))
    generated = generated and "taken from the cache: generators" not in log
    has_torchair = has_torchair and "running upstream's script" in log and not re.search("cache: .*torchair", log)
    ran = [f"{count} object(s)"] if log else ["nothing"]
    ran += [name for name, did in {"generators": generated, "torchair": has_torchair}.items() if did]
    if edit.name == "A build script":  # nothing is promised for it
        return f"{edit.name}: what ran", "", "", ", ".join(ran), "", None
    is_least = edit.objects in (None, count) and generated == edit.generates and not has_torchair
    return f"{edit.name}: what ran", "", "", ", ".join(ran), "only its stages", is_least
