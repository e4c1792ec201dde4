"""One change of each kind, in any checkout of torch_npu. Each is made in npubuild's copy and in the baseline's."""

import os
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from harness import write

from npubuild.compat.api import objects_of, read_dependencies
from npubuild.compile.command import DEPENDENCY_SUFFIX
from npubuild.demo.inputs import git

PLUGIN = "third_party/op-plugin"


class Edit(NamedTuple):
    name: str
    # How many of the last 500 commits of torch_npu and of op-plugin are of this kind.
    commits: float
    make: Callable[[Path], object]
    # What may run: the number of the library's objects, where it is known, and the generators.
    objects: int | None
    generates: bool = False
    target: float | None = None


def _append(path, text):
    write(path, path.read_bytes() + text.encode())


def _add_function(path):
    _append(path, f"\nint benchmark_{path.stem}_{path.stat().st_size}() {{ return 1; }}\n")


def _add_variable(header):
    guard = re.compile(rb"^#\s*(pragma once|define \w+)\s*\n", re.MULTILINE)
    write(header, guard.sub(rb"\g<0>static int __attribute__((used)) benchmark_edit;\n", header.read_bytes(), count=1))


def _middle(items, key):
    return sorted(items, key=key)[len(items) // 2]


def _readers_of_headers(ws, source):
    """For each of op-plugin's headers that more than one object reads."""
    readers = Counter()
    for made, folder in objects_of(ws.tree / "build").items():
        paths = {os.path.normpath(f"{folder}/{name}") for name in read_dependencies(f"{made}{DEPENDENCY_SUFFIX}")}
        readers.update(os.path.relpath(path, ws.tree) for path in paths if path.startswith(f"{ws.tree}/{PLUGIN}/"))
    return {name: count for name, count in readers.items() if count > 1 and (source / name).exists()}


def edits_for(ws, source):
    """The operator is one of middle size, and the header one with a middle number of readers."""
    operators = [path.relative_to(source) for path in (source / PLUGIN).glob("op_plugin/ops/**/*.cpp")]
    operator = _middle(operators, key=lambda name: ((source / name).stat().st_size, name))
    new = operator.with_name("BenchmarkNew.cpp")
    includes = b"".join(re.findall(rb"(?m)^#include.*\n", (source / operator).read_bytes()))
    readers = _readers_of_headers(ws, source)
    header = _middle(readers, key=lambda name: (readers[name], name))
    listing = f"{PLUGIN}/op_plugin/config/op_plugin_functions.yaml"

    def pull(tree):
        _add_function(tree / operator)
        git(tree / PLUGIN, "commit", "--message", "benchmark", "--", str(operator.relative_to(PLUGIN)))
        git(tree, "commit", "--message", "benchmark", "--", PLUGIN)

    return [
        Edit("Docs", 221, lambda tree: write(tree / "docs/benchmark.md", "A note.\n"), 0),
        Edit(
            "A Python file", 177, lambda tree: _append(tree / "torch_npu/utils/__init__.py", "\n_ = 1\n"), 0, target=30
        ),
        Edit("A .cpp file, edited", 117, lambda tree: _add_function(tree / operator), 1, target=10),
        Edit("A .cpp file, new", 41.5, lambda tree: _add_function(write(tree / new, includes)), 1, target=10),
        Edit("A .cpp file, deleted", 41.5, lambda tree: (tree / new).unlink(), 0, target=10),
        Edit("A header", 55, lambda tree: _add_variable(tree / header), readers[header]),
        Edit("An operator's YAML", 89, lambda tree: _append(tree / listing, "# benchmark\n"), None, generates=True),
        Edit("A new commit and pin", 131, pull, 2),
        Edit("A build script", 126, lambda tree: _append(tree / "CMakeLists.txt", "\n# benchmark\n"), 0),
    ]
