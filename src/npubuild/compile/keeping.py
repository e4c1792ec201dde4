"""Keeps, in a development build, the objects that a change of declarations cannot reach."""

import os
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple

from npubuild import step
from npubuild.compile.command import Command
from npubuild.compile.declarations import Change, change_between, definitions_in, words_in
from npubuild.compile.outline import IDENTIFIER
from npubuild.compile.pch import read_opening
from npubuild.core import msg
from npubuild.core.files import digest_of
from npubuild.stages.objects import Objects
from npubuild.stages.states import READ, States
from npubuild.stages.watch import Call

# The assembler would read it, comments and all.
_READS_A_FILE = re.compile(r'\.inc(?:bin|lude)\s*\\"')


class Candidate(NamedTuple):
    """A stale object. Sources that were compiled as one file have several keys."""

    keys: Sequence[str]
    call: Call


class _Source(NamedTuple):
    candidate: Candidate
    # Its opening includes, and the text after them. If that includes more, the head is the whole source.
    head: str
    rest: str


def _read_source(candidate: Candidate) -> _Source:
    path = os.path.join(candidate.call.folder, Command(candidate.call.words).source)
    includes, end = read_opening(path)
    rest = os.fsdecode(Path(path).read_bytes()[end:])
    if re.search(r"#\s*(include|import)|__has_include", rest):
        includes, rest = [f'"{path}"'], ""
    return _Source(candidate, "".join(f"#include {name}\n" for name in includes), rest)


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


class Keeper:
    def __init__(self, objects: Objects, states: States, jobs: int) -> None:
        self._objects, self._states, self._jobs = objects, states, jobs
        self._change = cache(self._find_change)

    def unreached(self, candidates: Sequence[Candidate], stale_rows: int) -> list[Candidate]:
        found: list[Candidate] = []
        doubtful: list[tuple[Candidate, list[Change], str]] = []
        for candidate in candidates:
            rows = self._objects.outdated(candidate.keys[0], stale_rows)
            if not rows:
                continue
            occasion = digest_of([(name, self._states.of(name)) for name, _ in rows])
            if self._objects.was_kept_for(candidate.keys[0], occasion):
                found.append(candidate)
            elif changes := self._changes_in(rows, candidate.call):
                doubtful.append((candidate, changes, occasion))
        self._learn_words([each for each, _, _ in doubtful if not self._objects.word_lists(each.keys[0])])
        wanted = set[str]()
        for change in {change for _, changes, _ in doubtful for change in changes}:
            wanted |= change.words_to_look_for()
        words_of = cache(lambda name: self._words_among(name, wanted))
        for candidate, changes, occasion in doubtful:
            lists = [words_of(name) for name in self._objects.word_lists(candidate.keys[0])]
            words = {word for each in lists for word in each or ()}
            if lists and None not in lists and not any(change.reaches(words) for change in changes):
                self._objects.note_kept(candidate.keys[0], occasion)
                found.append(candidate)
        return found

    def main_cause(self, keys: Sequence[str], stale_rows: int) -> tuple[str, bool] | None:
        """The changed file that most of these objects have read, and whether only its declarations have changed."""
        rows = Counter(row for key in keys for row in self._objects.outdated(key, stale_rows) if row[0][0] == READ)
        if not rows:
            return None
        widely_read = [row for row, count in rows.most_common() if count > len(keys) / 2] or [rows.most_common(1)[0][0]]
        with_code = [row for row in widely_read if not self._change(*row)]
        return (with_code or widely_read)[0][0][1:].removeprefix(self._states.tree_name), not with_code

    def _changes_in(self, rows: Sequence[tuple[str, str]], call: Call) -> list[Change]:
        """Empty unless each is a change of declarations in a header. Debug data has the lines of all."""
        source = READ + self._states.portable(os.path.join(call.folder, Command(call.words).source))
        if any(word.startswith("-g") and word != "-g0" for word in call.words) or source in dict(rows):
            return []
        changes = []
        for row in rows:
            if not (change := self._change(*row)):
                return []
            changes.append(change)
        return changes

    def _find_change(self, observation: str, state: str) -> Change | None:
        path, old = self._states.local(observation[1:]), self._objects.text_of(observation, state)
        if old is None or not os.path.isfile(path) or os.path.islink(path):
            return None
        return change_between(path, old, Path(path).read_bytes())

    def _learn_words(self, candidates: Sequence[Candidate]) -> None:
        """Once for each object: the words hold for as long as it is kept."""
        if not candidates:
            return
        step.begin_stage(msg("find the users of the changed declarations"))
        groups: dict[object, list[_Source]] = {}
        for source in map(_read_source, candidates):
            call = source.candidate.call
            groups.setdefault((call.folder, *Command(call.words).flags, source.head), []).append(source)
        done = 0
        with ThreadPoolExecutor(self._jobs) as threads:
            for count in threads.map(self._preprocess, sorted(groups.values(), key=len, reverse=True)):
                done += count
                step.progress_with_estimate(done, len(candidates), None)
        step.begin_stage(msg("compile"))

    def _preprocess(self, group: Sequence[_Source]) -> int:
        """Their includes are read once. The rest of each source then needs only the macros that those have left."""
        call = group[0].candidate.call
        head = _preprocessed(call, group[0].head, "-dD")
        if head is None:
            return len(group)
        shared, definitions = list(map(_as_list, words_in(head, call.folder, self._states.tree))), definitions_in(head)
        for source in group:
            rest = _preprocessed(call, definitions + source.rest, "-P") if source.rest else ""
            if rest is not None:
                self._objects.keep_word_lists(source.candidate.keys[0], [*shared, _as_list(IDENTIFIER.findall(rest))])
        return len(group)

    def _words_among(self, list_name: str, wanted: set[str]) -> set[str] | None:
        content = self._objects.stored_text(list_name)
        return None if content is None else wanted.intersection(os.fsdecode(content).split("\n"))
