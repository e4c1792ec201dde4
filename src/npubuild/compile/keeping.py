"""Keeps, in a development build, the objects that a change of declarations cannot reach."""

import os
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from npubuild.compile.command import Command
from npubuild.compile.declarations import Change, change_between
from npubuild.compile.word_lists import word_lists_of
from npubuild.core.files import digest_of
from npubuild.stages.objects import Objects
from npubuild.stages.states import READ, States
from npubuild.stages.watch import Call


class Candidate(NamedTuple):
    """A stale object. Sources that were compiled as one file have several keys."""

    keys: Sequence[str]
    call: Call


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
        calls = {candidate.keys[0]: candidate.call for candidate in candidates}
        for key, lists in word_lists_of(calls, self._states.tree, self._jobs):
            self._objects.keep_word_lists(key, lists)

    def _words_among(self, list_name: str, wanted: set[str]) -> set[str] | None:
        content = self._objects.stored_text(list_name)
        return None if content is None else wanted.intersection(os.fsdecode(content).split("\n"))
