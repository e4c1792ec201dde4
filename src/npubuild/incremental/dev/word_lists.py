"""Runs the preprocessor to learn which identifiers a translation unit contains."""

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
from npubuild.core import msg
from npubuild.incremental.dev.declarations import definitions_in, words_in
from npubuild.incremental.dev.outline import IDENTIFIER
from npubuild.incremental.objects.arguments import CompilerArguments
from npubuild.incremental.objects.pch import read_opening
from npubuild.incremental.tracing.watcher import Invocation

# The assembler would read it, comments and all.
_READS_A_FILE = re.compile(r'\.inc(?:bin|lude)\s*\\"')
# Each process must first read the common headers for itself, so more of them gain little.
_MAX_PROCESSES = 32


class _SplitSource(NamedTuple):
    key: str
    call: Invocation
    # Its opening includes, and the text after them. If that includes more, the head is the whole source.
    head: str
    rest: str


def word_lists_of(calls: Mapping[str, Invocation], tree: str, jobs: int) -> Iterator[tuple[str, list[bytes]]]:
    """Yield each compile's key and its lists, which have one identifier on each line. Leave out a doubtful one."""
    alike: dict[object, list[_SplitSource]] = {}
    for key, call in calls.items():
        source = _read_source(key, call)
        alike.setdefault((call.cwd, *CompilerArguments(call.argv).flags, source.head), []).append(source)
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
            step.progress(done, len(calls))
    step.begin_stage(msg("compile"))


def _read_source(key: str, call: Invocation) -> _SplitSource:
    path = os.path.join(call.cwd, CompilerArguments(call.argv).source)
    includes, end = read_opening(path)
    rest = os.fsdecode(Path(path).read_bytes()[end:])
    if re.search(r"#\s*(include|import)|__has_include", rest):
        includes, rest = [f'"{path}"'], ""
    return _SplitSource(key, call, "".join(f"#include {name}\n" for name in includes), rest)


def _lists_of(group: Sequence[_SplitSource], tree: str) -> dict[str, list[bytes]]:
    """Preprocess a group's common includes once. The rest of each source then needs only their macros."""
    call = group[0].call
    head = _preprocessed(call, group[0].head, "-dD")
    if head is None:
        return {}
    shared, definitions = list(map(_as_list, words_in(head, call.cwd, tree))), definitions_in(head)
    found = {}
    for source in group:
        rest = _preprocessed(call, definitions + source.rest, "-P") if source.rest else ""
        if rest is not None:
            found[source.key] = [*shared, _as_list(IDENTIFIER.findall(rest))]
    return found


def _preprocessed(call: Invocation, text: str, option: str) -> str | None:
    """Preprocess a text with a compile's flags. Return None if that fails, or if the assembler would read more."""
    command = CompilerArguments(call.argv)
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "text").with_suffix(Path(command.source).suffix)
        source.write_bytes(os.fsencode(text))
        words = [*command.flags, "-E", option, "-w", str(source)]
        done = subprocess.run(words, cwd=call.cwd, env=call.env, capture_output=True, stdin=subprocess.DEVNULL)
    output = os.fsdecode(done.stdout)
    return None if done.returncode or _READS_A_FILE.search(output) else output


def _as_list(words: Iterable[str]) -> bytes:
    return os.fsencode("\n".join(sorted(set(words))))
