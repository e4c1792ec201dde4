"""Whether the generated files cost what the real ones do: the cold build's result stands or falls with that."""

import statistics
import subprocess
import time
from pathlib import Path

from npubuild.compile.groups import opening_includes

# Seconds on torch_npu's own sources.
REAL = {"plain": 11.0, "with_header": 3.5, "ungrouped": 3.3}


def costs(compiler, plugin, torch, scratch, rounds=5):
    """Median seconds of the compiler alone, for each kind of file in turn."""
    sources = sorted(plugin.glob("op_plugin/ops/Generated*.cpp"), key=lambda path: int(path.stem.partition("_")[2]))
    grouped, ungrouped, header = sources[0], sources[-1], Path(scratch, "opening.h")
    header.write_text("".join(f"#include {name}\n" for name in opening_includes(str(grouped))))
    command = [compiler, "-O2", "-fPIC", "-std=c++17", f"-I{plugin}", f"-I{torch}/include", "-Werror=invalid-pch", "-c"]
    subprocess.run([*command, "-x", "c++-header", header], check=True)
    kinds = {"plain": [grouped], "with_header": ["-include", header, grouped], "ungrouped": [ungrouped]}
    times = {kind: [] for kind in kinds}
    for _ in range(rounds):
        for kind, words in kinds.items():
            started = time.monotonic()
            subprocess.run([*command, *words], cwd=scratch, check=True)
            times[kind].append(time.monotonic() - started)
    return {kind: statistics.median(each) for kind, each in times.items()}


def measure(ws, scratch):
    torch = next(ws.root.glob("work/python/venv/lib/*/site-packages/torch"))
    found = costs(ws.root / "work/gcc/prefix/bin/g++", ws.clone / "third_party/op-plugin", torch, scratch)
    for kind, label in {"with_header": "a grouped file with its header", "ungrouped": "an ungrouped file"}.items():
        share, real = (f"{each[kind] / each['plain']:.0%}" for each in (found, REAL))
        yield f"Shape: {label}", f"{found['plain']:.1f} s", f"{found[kind]:.1f} s", share, f"real: {real}", None
