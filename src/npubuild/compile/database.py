"""A compile_commands.json for editors, in which a build tree's files are the checkout's."""

import json
import os
import shlex
from collections.abc import Container, Iterator
from functools import cache
from pathlib import Path

from npubuild.compile.stale import read_database, words_of
from npubuild.files import write_atomically


def write_editor_database(
    build: Path, tree: Path, checkout: Path, sources: Container[str], compiler: str, target: Path
) -> None:
    """`sources` are the paths of the files that the checkout has. Headers that it lacks are found in the tree."""

    @cache
    def flags_in(command: str) -> str:
        return shlex.join([compiler, *_with_checkout_first(words_of(command)[1:], tree, checkout)])

    entries = []
    for entry in read_database(build):
        name = os.path.relpath(entry["file"], tree)
        if name in sources:
            file = str(checkout / name)
            # It names no object, so running it cannot replace one of the build's.
            ending = shlex.join(["-iquote", os.path.dirname(entry["file"]), "-c", file])
            command = f"{flags_in(entry['command'].rpartition(' -o ')[0])} {ending}"
            entries.append({"directory": entry["directory"], "command": command, "file": file})
    if entries:
        write_atomically(target, json.dumps(entries, indent=1))


def _with_checkout_first(flags: list[str], tree: Path, checkout: Path) -> Iterator[str]:
    for flag in flags:
        if flag.startswith("-I") and Path(flag[2:]).is_relative_to(tree):
            yield f"-I{checkout / Path(flag[2:]).relative_to(tree)}"
        yield flag
