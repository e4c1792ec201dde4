"""The objects that a build folder has, each with all that its compile saw.

A thousand objects see much the same files. So each observation stands once in a table, and an object has one bit
for each row. One pass over the table then finds all stale objects.
"""

import base64
import os
import threading
import time
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from npubuild.core import store
from npubuild.core.files import remove
from npubuild.stages.states import Seen, States
from npubuild.stages.trace import Trace

# Saving may take this share of the time. A kill loses what was compiled since the last time.
_SHARE_FOR_SAVING = 0.01


class _Entry(TypedDict):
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
        folder.mkdir(exist_ok=True)
        stored = store.load_as(folder / "table.json", _Stored) or _Stored(names=[], states=[], entries={})
        self._rows = {row: number for number, row in enumerate(zip(stored["names"], stored["states"], strict=True))}
        self._entries = stored["entries"]
        self._mutex, self._next_save, self._is_saved = threading.RLock(), 0.0, True
        # The keys that this build has asked for. What the compile of a blind one saw is not known.
        self._used, self._blind = set[str](), set[str]()
        self.blind = ""

    def stale_rows(self, env: Mapping[str, str], among: Iterable[str]) -> int:
        """The bits of the observations that no longer hold, of those that these keys' objects have."""
        with self._mutex:
            rows = self._rows_in(self._union_of(among))
        return _bits_of(number for (name, state), number in rows if not self._states.holds(name, state, env))

    def restore(self, key: str, stamps: str, stale_rows: int, today: Collection[str] = ()) -> bool:
        """Puts the object in place, if it is current. `today` are the keys of all sources of the build."""
        self._used.add(key)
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
        return all(self._put_in_place(key, number, *made) for number, made in enumerate(entry["made"].items()))

    def trace_of(self, key: str) -> Trace:
        with self._mutex:
            entry = self._entries.get(key)
            return Trace(self.seen_by([key]), entry["made"]) if entry else Trace(blind=self.blind)

    def seen_by(self, keys: Iterable[str] | None = None) -> Seen:
        """By default, by all objects of this build."""
        with self._mutex:
            return dict(row for row, _ in self._rows_in(self._union_of(self._used if keys is None else keys)))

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
        self._entries = {key: entry for key, entry in self._entries.items() if key in self._used}
        for path in self._folder.glob("*-*"):
            if path.name.partition("-")[0] not in self._entries:
                remove(path)
        if self._union_of(self._entries).bit_count() < len(self._rows) / 2:
            seen, self._rows = {key: self.seen_by([key]) for key in self._entries}, {}
            for key, saw in seen.items():
                bits = _bits_of(self._rows.setdefault(row, len(self._rows)) for row in saw.items())
                self._entries[key]["saw"] = _packed(bits)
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
