"""The commit is a -D on every file, so a new commit would compile them all. It is left off those that do not use it."""

import re
from pathlib import Path
from typing import TypedDict

from stages import HEADERS, PLUGIN, SOURCES, Sources

from npubuild.api import BuildTree, differing, store

_DEFINITION = re.compile(rb"-D(\w+)=\"?\$\{TORCH_VERSION\}")
_COMPILED = re.compile(rf"(torch_npu/csrc|{PLUGIN}op_plugin)/.*\.cpp")


class _Memory(TypedDict):
    searched: dict[str, str]
    # For each macro, the files that mention it.
    users: dict[str, list[str]]


def macros_with_users(tree: BuildTree, sources: Sources, memory_file: Path) -> dict[str, list[str]]:
    """Only the macros that .cpp files alone mention. A header or a generator could carry one anywhere."""
    macros = [name.decode() for name in _DEFINITION.findall(tree.read("CMakeLists.txt").replace(b'\\"', b'"'))]
    candidates = {
        name: content for name, content in sources.items() if name.endswith((".py", ".in", ".yaml", *SOURCES, *HEADERS))
    }
    memory = store.load_as(memory_file, _Memory)
    if memory is None or list(memory["users"]) != macros:
        memory = _Memory(searched={}, users={macro: [] for macro in macros})
    edited = differing(memory["searched"], candidates)
    users = {macro: set(names).difference(edited) for macro, names in memory["users"].items()}
    for name in edited:
        text = tree.read(name)
        for macro in macros:
            if macro.encode() in text:
                users[macro].add(name)
    store.save(memory_file, _Memory(searched=candidates, users={m: sorted(users[m]) for m in macros}), indent=None)
    return {
        macro: [str(tree.root / name) for name in names]
        for macro, names in users.items()
        if all(map(_COMPILED.fullmatch, names))
    }
