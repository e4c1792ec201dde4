"""The objects that a build folder has, each with all that its compile saw.

A thousand objects see much the same files. So each observation stands once in a table, and an object has one bit
for each row. One pass over the table then finds all stale objects.
"""

import base64
import hashlib
import os
import threading
import time
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from npubuild.core import store
from npubuild.core.files import remove, write_atomically
from npubuild.stages.states import READ, Seen, States, is_text
from npubuild.stages.trace import Trace

# Saving may take this share of the time. A kill loses what was compiled since the last time.
_SHARE_FOR_SAVING = 0.01


class _ForDevelopment(TypedDict, total=False):
    # The stored texts with the words that its compile saw, and the changes that are known not to reach it.
    word_lists: list[str]
    kept_for: str
    # The keys of the parts that it was compiled in.
    parts: list[str]


class _Entry(_ForDevelopment):
    # The bits, compressed.
    saw: str
    made: Seen
    # The macros with the commit in them, if the compile has used one of those or the date.
    stamps: str
    # The keys of the sources that were compiled as one file with this one. No object counts without the others.
    together: list[str]


class _Stored(TypedDict):
    names: list[str]
    states: list[str]
    entries: dict[str, _Entry]


class Objects:
    def __init__(self, folder: Path, states: States) -> None:
        """`folder` keeps a hard link to each object, so that the build folder can be emptied."""
        self._folder, self._states = folder, states
        self._texts = folder / "texts"
        self._texts.mkdir(parents=True, exist_ok=True)
        stored = store.load_as(folder / "table.json", _Stored) or _Stored(names=[], states=[], entries={})
        self._rows = {row: number for number, row in enumerate(zip(stored["names"], stored["states"], strict=True))}
        self._entries = stored["entries"]
        self._mutex, self._next_save, self._is_saved = threading.RLock(), 0.0, True
        # The keys that this build has asked for, and those that it uses. What a blind one's compile saw is not known.
        self._asked, self._used, self._blind = set[str](), set[str](), set[str]()
        # The present state of each changed file that an object has been kept in spite of.
        self._tolerated: Seen = {}
        self._outdated: dict[int, list[tuple[str, str]]] = {}
        self.blind = ""

    def stale_rows(self, env: Mapping[str, str], among: Iterable[str]) -> int:
        """The bits of the observations that no longer hold, of those that these keys' objects have."""
        with self._mutex:
            rows = self._rows_in(self._union_of(among))
        return _bits_of(number for (name, state), number in rows if not self._states.holds(name, state, env))

    def restore(self, key: str, stamps: str, stale_rows: int, today: Collection[str] = ()) -> bool:
        """Puts the object in place, if it is current. `today` are the keys of all sources of the build."""
        entry = self._entries.get(key)
        if key in self._blind:
            return True
        if not entry or entry["stamps"] not in ("", stamps) or _unpacked(entry["saw"]) & stale_rows:
            return False
        for other in entry["together"]:
            if (
                other not in today
                or other not in self._entries
                or self._entries[other]["together"] != entry["together"]
            ):
                return False
        if not all(self._put_in_place(key, number, *made) for number, made in enumerate(entry["made"].items())):
            return False
        self._used.add(key)
        return True

    def spare(self, key: str) -> None:
        """Its object stays, although this build may not use it."""
        self._asked.add(key)

    def together_with(self, key: str) -> list[str]:
        """The keys of the sources that were compiled as one file with it, its own among them."""
        return (self._entries[key]["together"] or [key]) if key in self._entries else []

    def outdated(self, key: str, stale_rows: int) -> list[tuple[str, str]]:
        """What its compile saw that no longer holds."""
        bits = self._union_of([key]) & stale_rows
        if bits not in self._outdated:
            with self._mutex:
                self._outdated[bits] = [row for row, _ in self._rows_in(bits)]
        return self._outdated[bits]

    def restore_outdated(self, key: str, stamps: str, stale_rows: int, today: Collection[str]) -> bool:
        """For an object that the caller knows to be as good as a new one."""
        self._tolerated |= {name: self._states.of(name) for name, _ in self.outdated(key, stale_rows)}
        return self.restore(key, stamps, 0, today)

    def is_free_of_stamps(self, key: str) -> bool:
        return key in self._entries and not self._entries[key]["stamps"]

    def was_kept_for(self, key: str, occasion: str) -> bool:
        return self._entries[key].get("kept_for") == occasion

    def note_kept(self, key: str, occasion: str) -> None:
        self._entries[key]["kept_for"], self._is_saved = occasion, False

    def note_parts(self, key: str, parts: Sequence[str]) -> None:
        """They stay for as long as it does."""
        if key in self._entries:
            self._entries[key]["parts"], self._is_saved = list(parts), False

    def word_lists(self, key: str) -> list[str]:
        return self._entries[key].get("word_lists", [])

    def keep_word_lists(self, key: str, lists: Sequence[bytes]) -> None:
        names = [hashlib.sha256(content).hexdigest()[:20] for content in lists]
        for name, content in zip(names, lists, strict=True):
            self._store_text(name, content)
        self._entries[key]["word_lists"], self._is_saved = names, False

    def keep_texts(self) -> None:
        """Of the tree's files as the objects saw them, so that a later build can tell how they have changed."""
        stored = set(os.listdir(self._texts))
        with self._mutex:
            rows = [row for row in self._rows if row[1] not in stored and self._is_a_file_of_the_tree(*row)]
        for name, state in rows:
            path = Path(self._states.local(name[1:]))
            if path.is_file() and self._states.holds(name, state):
                content = path.read_bytes()
                self._store_text(state, content if is_text(content) else b"\0")

    def text_of(self, observation: str, state: str) -> bytes | None:
        """None unless it was a text file of the tree."""
        content = self.stored_text(state) if self._is_a_file_of_the_tree(observation, state) else None
        return content if content is not None and is_text(content) else None

    def _is_a_file_of_the_tree(self, observation: str, state: str) -> bool:
        return observation[0] == READ and state.isalnum() and self._states.is_in_tree(observation[1:])

    def stored_text(self, name: str) -> bytes | None:
        try:
            return zlib.decompress((self._texts / name).read_bytes())
        except (OSError, zlib.error):
            return None

    def _store_text(self, name: str, content: bytes) -> None:
        if not (self._texts / name).exists():
            write_atomically(self._texts / name, zlib.compress(content, 1))

    def trace_of(self, key: str) -> Trace:
        with self._mutex:
            if key not in self._entries:
                return Trace(blind=self.blind)
            saw = {name: self._tolerated.get(name, state) for name, state in self.seen_by([key]).items()}
            return Trace(saw, self._entries[key]["made"])

    def seen_by(self, keys: Iterable[str] | None = None) -> Seen:
        """By default, by all objects of this build."""
        with self._mutex:
            seen = dict(row for row, _ in self._rows_in(self._union_of(self._used if keys is None else keys)))
        return seen | self._tolerated if keys is None else seen

    def put(self, key: str, trace: Trace, stamps: str, together: Sequence[str] = ()) -> None:
        for number, name in enumerate(trace.made):
            remove(self._link_of(key, number))
            with suppress(OSError):
                os.link(self._states.local(name[1:]), self._link_of(key, number))
        made = {name: self._states.of(name) for name in trace.made}
        with self._mutex:
            self._used.add(key)
            self._entries.pop(key, None)
            if trace.blind:
                self._blind.add(key)
                self.blind = trace.blind
            else:
                saw = _packed(_bits_of(self._rows.setdefault(row, len(self._rows)) for row in trace.saw.items()))
                self._entries[key] = _Entry(saw=saw, made=made, stamps=stamps, together=list(together))
            self._is_saved = False
            if time.monotonic() >= self._next_save:
                self.save()

    def save(self) -> None:
        with self._mutex:
            if self._is_saved:
                return
            began = time.monotonic()
            names, states = [name for name, _ in self._rows], [state for _, state in self._rows]
            store.save(self._folder / "table.json", _Stored(names=names, states=states, entries=self._entries), None)
            self._next_save, self._is_saved = began + (time.monotonic() - began) / _SHARE_FOR_SAVING, True

    def drop_unused(self) -> None:
        """After a whole build."""
        wanted = self._asked | self._used
        wanted.update(*(self._entries[key].get("parts", ()) for key in wanted & self._entries.keys()))
        self._entries = {key: entry for key, entry in self._entries.items() if key in wanted}
        for path in self._folder.glob("*-*"):
            if path.name.partition("-")[0] not in self._entries:
                remove(path)
        if self._union_of(self._entries).bit_count() < len(self._rows) / 2:
            seen, self._rows = {key: self.seen_by([key]) for key in self._entries}, {}
            for key, saw in seen.items():
                bits = _bits_of(self._rows.setdefault(row, len(self._rows)) for row in saw.items())
                self._entries[key]["saw"] = _packed(bits)
            self._outdated = {}
        texts = {state for (_, state), _ in self._rows_in(self._union_of(self._entries))}
        texts.update(*(entry.get("word_lists", ()) for entry in self._entries.values()))
        for name in set(os.listdir(self._texts)) - texts:
            remove(self._texts / name)
        self._is_saved = False

    def _put_in_place(self, key: str, number: int, name: str, state: str) -> bool:
        if self._states.of(name) != state:
            path = Path(self._states.local(name[1:]))
            remove(path)
            path.parent.mkdir(parents=True, exist_ok=True)
            with suppress(OSError):
                os.link(self._link_of(key, number), path)
                os.utime(path)
            self._states.forget([name[1:]])
            return self._states.of(name) == state
        return True

    def _link_of(self, key: str, number: int) -> Path:
        return self._folder / f"{key}-{number}"

    def _union_of(self, keys: Iterable[str]) -> int:
        bits = 0
        for key in keys:
            if key in self._entries:
                bits |= _unpacked(self._entries[key]["saw"])
        return bits

    def _rows_in(self, bits: int) -> list[tuple[tuple[str, str], int]]:
        return [row for row, bit in zip(self._rows.items(), f"{bits:b}"[::-1], strict=False) if bit == "1"]


def _bits_of(numbers: Iterable[int]) -> int:
    chosen = list(numbers)
    digits = bytearray(b"0" * (max(chosen, default=0) + 1))
    for number in chosen:
        digits[number] = ord("1")
    return int(digits[::-1], 2)


def _packed(bits: int) -> str:
    return base64.b64encode(zlib.compress(bits.to_bytes(bits.bit_length() // 8 + 1, "little"))).decode()


def _unpacked(text: str) -> int:
    return int.from_bytes(zlib.decompress(base64.b64decode(text)), "little")
