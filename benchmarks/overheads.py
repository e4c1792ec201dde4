"""What npubuild itself costs: a run with nothing to do, the compiler wrapper, doctor and explain."""

import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from harness import CHECKOUT, COMMAND, Workspace, write

from benchmarks.builds import timed
from npubuild.incremental.profile import BuildOptions
from npubuild.incremental.toolbox import Toolbox
from npubuild.incremental.tracing.observations import DiskState

DOIT = str(Path(sys.executable).with_name("doit"))


def medians(*commands, runs=21):
    """Each is words and a folder. They take turns, so that a slow spell of the machine meets them all."""
    rounds = [
        [timed(subprocess.run, words, cwd=cwd, capture_output=True, check=True)[0] for words, cwd in commands]
        for _ in range(runs + 1)
    ]
    return [statistics.median(times) for times in zip(*rounds[1:], strict=True)]


def median(words, cwd, runs=21):
    return medians((words, cwd), runs=runs)[0]


def bare_doit(folder, tasks):
    """A chain of tasks, each with one file as its input and one as its target."""
    task = "{'name': str(n), 'file_dep': [f'{n}.txt'], 'targets': [f'{n + 1}.txt'], 'actions': [f'echo > {n + 1}.txt']}"
    write(folder / "0.txt", "")
    write(folder / "dodo.py", f"def task_step():\n    for n in range({tasks}):\n        yield {task}\n")
    return [DOIT], folder


def chain(folder, steps):
    ws = Workspace(folder)
    ws.recipe(
        "steps:\n" + "".join(f"  - {{name: s{n}, run: echo > {n}.txt, outputs: {n}.txt}}\n" for n in range(steps))
    )
    return [DOIT, "hello", f"workspace={folder}"], CHECKOUT


def broken_environment(folder):
    """torch_npu for another torch, both tritons, and a vllm-ascend that fits none of them."""
    python = folder / "broken/bin/python"
    subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
    wheels = (
        "torch==2.13.0+cpu",
        "torch-npu==2.8.0.post2",
        "vllm-ascend==0.18.0",
        "triton-ascend==3.2.0",
        "triton==3.2.0",
    )
    for wheel in wheels:
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", wheel], check=True)
    return python


def measure(built, folder):
    steps = len(built.run("list", "build_torch_npu").output.split("\n  ")) - 1
    build = [DOIT, "build_torch_npu", f"workspace={built.root}"]
    bare, ours = medians(bare_doit(folder / "bare", steps), (build, CHECKOUT))
    yield (
        f"Nothing to do, {steps} steps",
        f"{bare:.3f} s",
        f"{ours:.3f} s",
        f"{ours / bare:.2f}x as long",
        "2x",
        ours <= 2 * bare,
    )
    chains = (chain(folder / f"chain{count}", count) for count in (steps, 10 * steps))
    bare, few, many = medians(bare_doit(folder / "bare10", 10 * steps), *chains)
    result = f"{many / few:.2f}x the time of {steps}"
    yield f"Nothing to do, {10 * steps} steps", f"{bare:.3f} s", f"{many:.3f} s", result, "10x", many <= 10 * few

    source = write(folder / "launch/a.cpp", "")
    write(folder / "launch/compile_commands.json", "[]")
    nothing = dict.fromkeys(("gcc", "g++"), shutil.which("true"))
    Toolbox(BuildOptions(source.parent, nothing, "id", jobs=1), DiskState(source.parent, source.parent))
    seconds = median([source.parent / "bin/g++", "-c", source, "-o", "a.o"], source.parent)
    yield "The wrapper of a compiler that does nothing", "", "", f"{seconds * 1000:.0f} ms", "50 ms", seconds < 0.05

    seconds = median([*COMMAND, "doctor"], built.root, 5)
    yield "doctor", "", "", f"{seconds:.2f} s", "2 s", seconds < 2
    seconds = median([*COMMAND, "doctor", "--json", f"install_into={broken_environment(folder)}"], folder, 5)
    yield "doctor, on a broken environment of published wheels", "", "", f"{seconds:.2f} s", "2 s", seconds < 2
    real = built.log("torch_npu:build").encode()
    log = (real * (100_000_000 // len(real) + 1))[:100_000_000]
    for label, content in {"the miniature's log": log, "one line": log.replace(b"\n", b" ")}.items():
        seconds = median([*COMMAND, "explain", write(folder / "huge.log", content)], folder, 3)
        yield f"explain, 100 MB of {label}", "", "", f"{seconds:.1f} s", "5 s", seconds < 5
