"""Gives a source a precompiled header of exactly its own opening includes, when that is safe and pays.

GCC does not notice that a precompiled header is stale, so each use first checks all that its compile saw.
Nobody waits: while one job makes a header, the others make another or compile plainly.
"""

import os
import re
import threading
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypedDict

from npubuild.compile.command import Command, with_traps
from npubuild.compile.database import object_of, read_database
from npubuild.core import store
from npubuild.core.files import empty_folder, remove, write_atomically
from npubuild.stages.states import Seen
from npubuild.stages.trace import Trace
from npubuild.stages.watch import Call, Watcher, run_plainly

MIN_GROUP = 10
# Among compiles that are sure to come.
_MIN_EXPECTED_GROUP = 6
_SKIPPED = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|(?://|#line )[^\n\\]*\n|/\*.*?\*/)*", re.DOTALL)
_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*("[^"\n]+"|<[^>\n]+>)')
# Another forced include would come first; debug data records that a header was precompiled.
_UNSUITED = re.compile(r"-(include|imacros|x|I-|g(?!0|no-)|flto|fprofile|-coverage)|@")


@dataclass(eq=False)
class Group:
    # The folder and the flags of its members.
    setting: tuple[str, ...]
    includes: tuple[str, ...]
    # How many members had no object when the first one was compiled, and how many have asked for the header since.
    unbuilt: int = 0
    asked: int = 0


def opening_includes(source: str) -> list[str]:
    """The #include lines before any other code, spelled so that they mean the same from another folder."""
    return read_opening(source)[0]


def read_opening(source: str) -> tuple[list[str], int]:
    """Also the offset at which they end."""
    with open(source, "rb") as file:
        text = file.read(1 << 15)
    found: list[str] = []
    position = 0
    while (skipped := _SKIPPED.match(text, position)) and (include := _INCLUDE.match(text, skipped.end())):
        name, position = os.fsdecode(include[1]), include.end()
        beside = os.path.join(os.path.dirname(os.path.abspath(source)), name[1:-1])
        found.append(f'"{beside}"' if name[0] == '"' and os.path.exists(beside) else name)
    return found, position


def is_suited(command: Command) -> bool:
    """A relative source would have its neighbours' __FILE__ spelled differently through the header."""
    is_cxx = os.path.isabs(command.source) and not command.source.endswith(".c")
    return is_cxx and not any(map(_UNSUITED.match, command.flags))


class _Member(NamedTuple):
    source: str
    setting: tuple[str, ...]
    is_built: bool


def find_groups(build: Path) -> dict[str, Group]:
    members = []
    for entry in read_database(build):
        if os.path.exists(entry["file"]):
            setting = (entry["directory"], entry["command"].rpartition(" -o ")[0])
            members.append(_Member(entry["file"], setting, object_of(entry).exists()))
    return _grouped(members, MIN_GROUP)


def _grouped(members: Sequence[_Member], least: int) -> dict[str, Group]:
    """Gives each source the longest run of opening includes that enough sources with its flags share."""
    openings = {}
    for source, setting, _ in members:
        includes = opening_includes(source)
        openings[source] = [(setting, tuple(includes[:length])) for length in range(len(includes), 0, -1)]
    sharing = Counter(opening for own in openings.values() for opening in own)
    groups: dict[object, Group] = {}
    found = {}
    for source, _, is_built in members:
        longest = next((opening for opening in openings[source] if sharing[opening] >= least), None)
        if longest:
            found[source] = groups.setdefault(longest, Group(*longest))
            found[source].unbuilt += not is_built
    return found


# A header costs about two plain compiles, and saves two thirds of each one that uses it.
MIN_USERS = 4
EXPECTED_BYTES = 400 << 20


class _Notes(TypedDict):
    saw: Seen


class Header(NamedTuple):
    path: Path
    saw: Seen
    # The source's command with this header, less the compiler.
    words: list[str]

    def account_for(self, trace: Trace, call: Call) -> None:
        """Makes the trace and the dependency file read as after a plain compile."""
        trace.saw |= self.saw
        listing = Path(call.folder, Command(call.words).dependency_file)
        if listing.is_file():
            own_files = re.escape(os.fsencode(self.path.parent)) + rb"/[\w.]+:?"
            listing.write_bytes(re.sub(own_files, b"", listing.read_bytes()))


class Headers:
    def __init__(self, folder: Path, build: Path, watcher: Watcher, salt: str, budget: int, jobs: int) -> None:
        """`budget` is how many bytes they may take."""
        self._folder, self._build, self._watcher, self._salt = folder, build, watcher, salt
        self._jobs, self._mutex = jobs, threading.Lock()
        self._groups: dict[str, Group] = {}
        self._expected: dict[str, Group] = {}
        self._claimed: set[Path] = set()
        self._saw: dict[Path, Seen] = {}
        for unfinished in [each for each in folder.iterdir() if not (each / "saw.json").exists()]:
            remove(unfinished)
        self._free = budget - sum(path.stat().st_size for path in folder.glob("*/*.gch"))
        # How long each one took that this build has made.
        self.seconds: dict[Path, float] = {}

    def expect(self, calls: Iterable[Call]) -> None:
        """For compiles that the build system does not list: parts, and batches. A batch counts as its first source."""
        members = []
        for call in calls:
            command = Command(call.words)
            members.append(_Member(command.source, (call.folder, *command.flags), is_built=False))
        with self._mutex:
            self._expected = _grouped(members, _MIN_EXPECTED_GROUP)
            self._groups = self._groups or find_groups(self._build)
            for group in self._groups.values():
                group.unbuilt = 0

    def _group_of(self, source: str) -> Group | None:
        with self._mutex:
            self._groups = self._groups or find_groups(self._build)
        if self._expected and os.path.isfile(source):
            first_in_a_batch = [os.path.normpath(name[1:-1]) for name in opening_includes(source)[:1]]
            for each in (source, *first_in_a_batch):
                if each in self._expected:
                    return self._expected[each]
        return self._groups.get(source)

    def ready_for(self, call: Call) -> Header | None:
        command = Command(call.words)
        group = self._group_of(command.source)
        if not group or not is_suited(command):
            return None
        # Older branches put each file's name into macros. A header that expands one of those cannot be shared.
        own_macros = [word for word in command.flags if word[:2] == "-D" and os.path.basename(command.source) in word]
        making = call._replace(words=with_traps(command.flags, own_macros.__contains__))
        path = self._path_of(making, group)
        if not self._is_current(path, call):
            self._make_one(making, group)
            if not self._is_current(path, call):
                return None
        words = ["-include", str(path), "-Winvalid-pch", "-Werror=invalid-pch", "-fpch-deps"]
        if own_macros:
            words += ["-include", str(self._define(own_macros, path.parent))]
        return Header(path, self._saw[path], [*words, *with_traps(command.words[1:], own_macros.__contains__)])

    def _path_of(self, making: Call, group: Group) -> Path:
        key = self._watcher.states.of_text("\0".join([self._salt, making.folder, *making.words, *group.includes]))
        return self._folder / key / "opening.h"

    def _is_current(self, path: Path, call: Call) -> bool:
        if path not in self._saw and (notes := store.load_as(path.with_name("saw.json"), _Notes)):
            self._saw.setdefault(path, notes["saw"])
        saw = self._saw.get(path)
        return saw is not None and self._watcher.states.all_hold(saw, call.env)

    def _define(self, macros: list[str], folder: Path) -> Path:
        pairs = (word[2:].split("=", 1) for word in macros)
        text = "#pragma GCC system_header\n" + "".join(
            f"#undef {name}\n#define {name} {value}\n" for name, value in pairs
        )
        path = folder / f"{self._watcher.states.of_text(text)}.h"
        write_atomically(path, text)
        return path

    def _make_one(self, making: Call, own: Group) -> None:
        """Its own if that pays. If another job is at it, one for later is worth more than a plain compile now."""
        own.asked += 1
        # Files with no object yet will follow. Otherwise, only several misses show that more than one file has changed.
        if not self._pays(own.unbuilt - own.asked + 1) and (own.unbuilt >= own.asked or own.asked < MIN_USERS):
            return
        alike = [group for group in {*self._groups.values(), *self._expected.values()} if group.setting == own.setting]
        later = [group for group in alike if self._pays(group.unbuilt - group.asked)]
        for group in (own, *sorted(later, key=lambda group: -group.unbuilt)):
            path = self._path_of(making, group)
            if not self._is_current(path, making) and self._claim(path):
                self._make(making, path, group.includes)
                return

    def _pays(self, files: int) -> bool:
        """The files that start while a header is being made cannot use it."""
        return files - self._jobs + 1 >= MIN_USERS

    def _claim(self, path: Path) -> bool:
        """A build makes one attempt at each header."""
        with self._mutex:
            if path in self._claimed:
                return False
            self._claimed.add(path)
            self._saw.pop(path, None)
            self._free += sum(old.stat().st_size for old in path.parent.glob("*.gch"))
            empty_folder(path.parent)
            if self._free < EXPECTED_BYTES:
                return False
            self._free -= EXPECTED_BYTES
            return True

    def _make(self, making: Call, path: Path, includes: tuple[str, ...]) -> None:
        began, compiled, again = time.monotonic(), Path(f"{path}.gch"), path.with_name("again.cpp")
        for each in (path, again):
            write_atomically(each, "".join(f"#include {name}\n" for name in includes))
        words = ["-Wfatal-errors", "-c", "-MD", "-MF", f"{path}.d", "-x", "c++-header", str(path), "-o", str(compiled)]
        done = self._watcher.run(making._replace(words=[*making.words, *words]))
        if done.status or done.trace.blind or not _is_guarded(making, path, again):
            remove(compiled)
        else:
            saw = done.trace.saw | self._watcher.states.of_variables(done.trace.variables, making.env)
            store.save(path.with_name("saw.json"), _Notes(saw=saw), indent=None)
            self.seconds[compiled] = time.monotonic() - began
        with self._mutex:
            self._free += EXPECTED_BYTES - (compiled.stat().st_size if compiled.exists() else 0)


def _is_guarded(making: Call, header: Path, again: Path) -> bool:
    """The source includes the same files once more, and that must add nothing."""
    words = [*making.words, "-include", str(header), "-E", "-dD", "-fpch-preprocess", str(again), "-w"]
    status, output, _ = run_plainly(making._replace(words=words))
    _, used, rest = output.partition(b"#pragma GCC pch_preprocess")
    added = [line for line in rest.splitlines()[1:] if line.strip() and not re.match(rb"# \d", line)]
    return bool(used) and not status and not added
