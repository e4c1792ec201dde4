"""What it costs to read a checkout of the real one's size: with nothing to do, and after an edit of one file."""

import random
import shutil
import statistics
import time

from harness import CHECKOUT, Workspace, replace, write

from benchmarks.overheads import DOIT, median
from npubuild.core.files import empty_folder
from npubuild.demo.inputs import SUBMODULES, commit_all, make_inputs
from npubuild.trees.build_tree import BuildTree

# torch_npu v2.7.1-26.0.0 has 2,661, 3,073 and 1,735 tracked files in these three, and 240 in others.
FILES = {"pytorch": 2750, "op-plugin": 3200, "torchair": 1800, "Tensorpipe": 250}
MEAN_BYTES = 8000
EDITS = 11
OPERATOR = "third_party/op-plugin/op_plugin/ops/MulKernelNpuOpApi.cpp"


def large_workspace(folder):
    """The miniatures, with files that the build does not compile."""
    settings, chance = make_inputs(empty_folder(folder / "inputs")), random.Random(0)
    for name, submodules in SUBMODULES.items():
        repository = folder / "inputs/git" / name
        for number in range(FILES.get(name, 0)):
            text = chance.randbytes(chance.randrange(MEAN_BYTES)).hex()
            write(repository / f"filler/part{number % 20}/group{number % 300}/file_{number}.py", f"# {text}\n")
        commit_all(repository, submodules)
    return Workspace(folder / "ws", {**settings, "ignore_checks": "disk"})


def measure(folder):
    shutil.rmtree(folder, ignore_errors=True)
    ws = large_workspace(folder)
    ws.run()
    size = f"{len(BuildTree(ws.tree).files):,} files"
    seconds = median([DOIT, "build_torch_npu", f"workspace={ws.root}"], CHECKOUT)
    yield f"Nothing to do, {size}", "", "", f"{seconds:.2f} s", "1 s", seconds < 1

    steps, commands = [], []
    for _ in range(EDITS):
        replace(ws.clone / OPERATOR, "a * b", "a * b + 0")
        started = time.monotonic()
        result = ws.run("clone:patch")
        commands.append(time.monotonic() - started)
        steps.append(result.end_of("clone:patch")["seconds"])
    step, command = statistics.median(steps), statistics.median(commands)
    whole = f"the whole command: {command:.2f} s"
    yield f"Snapshot and sync of a one-file edit, {size}", "", whole, f"{step:.2f} s", "0.5 s", step < 0.5
