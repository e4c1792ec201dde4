"""Whether the generated files cost what the real ones do: the results stand or fall with that."""

import subprocess
import time

from harness import write

from benchmarks.operators import GENERATED, KINDS, source_of, write_headers

# Seconds on torch_npu's own sources. Each is compared as a share of the first.
REAL = {
    "an aclops file": 11.0,
    "an aclops file, with its header": 3.9,
    "an opapi file, with its header": 8.5,
    "an empty file, with a header": 1.8,
    "a file outside any group": 3.3,
    "a generated file": 33,
}


def costs(compiler, torch, scratch):
    """Seconds of the compiler alone."""
    (scratch / "op_plugin/utils").mkdir(parents=True, exist_ok=True)
    write_headers(scratch)
    command = [compiler, "-O2", "-fPIC", "-std=c++17", "-I.", f"-I{torch}/include", "-Werror=invalid-pch", "-c"]
    write(scratch / "opening.h", "".join(f'#include "op_plugin/{name}"\n' for name in KINDS["opapi"].opening))
    subprocess.run([*command, "-x", "c++-header", "opening.h"], cwd=scratch, check=True)
    texts = [source_of(KINDS[name], 1) for name in ("aclops", "aclops", "opapi")]
    texts += ["", source_of(KINDS["ungrouped"], 1), source_of(GENERATED, 1)]
    seconds = {}
    for label, text in zip(REAL, texts, strict=True):
        header = ["-include", "opening.h"] if "header" in label else []
        started = time.monotonic()
        subprocess.run([*command, *header, write(scratch / "file.cpp", text)], cwd=scratch, check=True)
        seconds[label] = time.monotonic() - started
    return seconds


def measure(ws, scratch):
    torch = next(ws.root.glob("work/python/venv/lib/*/site-packages/torch"))
    found = costs(ws.root / "work/gcc/prefix/bin/g++", torch, scratch / "shape")
    unit, *others = REAL
    for label in others:
        share, real = (f"{each[label] / each[unit]:.0%}" for each in (found, REAL))
        yield f"Shape: {label}", f"{found[unit]:.1f} s", f"{found[label]:.1f} s", share, f"real: {real}", None
