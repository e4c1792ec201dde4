"""Runs the preprocessor to learn which words a compile sees."""

import multiprocessing
import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from npubuild import step
from npubuild.compile.command import Command
from npubuild.compile.declarations import definitions_in, words_in
from npubuild.compile.outline import IDENTIFIER
from npubuild.compile.pch import read_opening
from npubuild.core import msg
from npubuild.stages.watch import Call

# The assembler would read it, comments and all.
_READS_A_FILE = re.compile(r'\.inc(?:bin|lude)\s*\\"')
# Each process must first read the common headers for itself, so more of them gain little.
_MAX_PROCESSES = 32


class _Source(NamedTuple):
    key: str
    call: Call
    # Its opening includes, and the text after them. If that includes more, the head is the whole source.
    head: str
    rest: str


def word_lists_of(calls: Mapping[str, Call], tree: str, jobs: int) -> Iterator[tuple[str, list[bytes]]]:
    """By the keys of `calls`. A list has one word on each line. A compile whose words are in doubt is left out."""
    alike: dict[object, list[_Source]] = {}
    for key, call in calls.items():
        source = _read_source(key, call)
        alike.setdefault((call.folder, *Command(call.words).flags, source.head), []).append(source)
    groups = sorted(alike.values(), key=len, reverse=True)
    if len(groups) < 2:
        for group in groups:
            yield from _lists_of(group, tree).items()
        return
    step.begin_stage(msg("find the users of the changed declarations"))
    done = 0
    # A third of the work is Python's, which threads would not share. A fork is not safe beside other threads.
    with ProcessPoolExecutor(min(jobs, _MAX_PROCESSES), multiprocessing.get_context("spawn")) as processes:
        for group, lists in zip(groups, processes.map(partial(_lists_of, tree=tree), groups), strict=True):
            yield from lists.items()
            done += len(group)
            step.progress_with_estimate(done, len(calls), None)
    step.begin_stage(msg("compile"))


def _read_source(key: str, call: Call) -> _Source:
    path = os.path.join(call.folder, Command(call.words).source)
    includes, end = read_opening(path)
    rest = os.fsdecode(Path(path).read_bytes()[end:])
    if re.search(r"#\s*(include|import)|__has_include", rest):
        includes, rest = [f'"{path}"'], ""
    return _Source(key, call, "".join(f"#include {name}\n" for name in includes), rest)


def _lists_of(group: Sequence[_Source], tree: str) -> dict[str, list[bytes]]:
    """Their includes are read once. The rest of each source then needs only the macros that those have left."""
    call = group[0].call
    head = _preprocessed(call, group[0].head, "-dD")
    if head is None:
        return {}
    shared, definitions = list(map(_as_list, words_in(head, call.folder, tree))), definitions_in(head)
    found = {}
    for source in group:
        rest = _preprocessed(call, definitions + source.rest, "-P") if source.rest else ""
        if rest is not None:
            found[source.key] = [*shared, _as_list(IDENTIFIER.findall(rest))]
    return found


def _preprocessed(call: Call, text: str, option: str) -> str | None:
    """With the flags of that compile. None if it fails, or if it does not show all that the object is made of."""
    command = Command(call.words)
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "text").with_suffix(Path(command.source).suffix)
        source.write_bytes(os.fsencode(text))
        words = [*command.flags, "-E", option, "-w", str(source)]
        done = subprocess.run(words, cwd=call.folder, env=call.env, capture_output=True, stdin=subprocess.DEVNULL)
    output = os.fsdecode(done.stdout)
    return None if done.returncode or _READS_A_FILE.search(output) else output


def _as_list(words: Iterable[str]) -> bytes:
    return os.fsencode("\n".join(sorted(set(words))))
