"""Gives a source a precompiled header of exactly its own opening includes, when that is safe and saves time.

GCC does not notice that a precompiled header is stale, so each use first checks the inputs of its compile.
No job waits for a header: while one job builds it, the others build another one or compile without.
"""

import os
import re
import threading
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypedDict

from npubuild.core import store
from npubuild.core.files import empty_folder, remove, write_atomically
from npubuild.incremental.objects.arguments import CompilerArguments, with_poisoned_macros
from npubuild.incremental.objects.database import object_of, read_database
from npubuild.incremental.tracing.observations import DiskState, Observations, decode, encode
from npubuild.incremental.tracing.trace import Trace
from npubuild.incremental.tracing.watcher import Invocation, Watcher, run_untraced

MIN_GROUP = 10
BLANKS_AND_COMMENTS = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|(?://|#line )[^\n\\]*\n|/\*.*?\*/)*", re.DOTALL)
INCLUDE = re.compile(rb'#[ \t]*include[ \t]*("[^"\n]+"|<[^>\n]+>)')
# Another forced include would come first; debug data records that a header was precompiled.
_UNSUITABLE_FLAG = re.compile(r"-(include|imacros|x|I-|g(?!0|no-)|flto|fprofile|-coverage)|@")


@dataclass(eq=False)
class Group:
    # The folder and the flags of its members.
    flags: tuple[str, ...]
    includes: tuple[str, ...]
    # How many members had no object when the first one was compiled, and how many have asked for the header since.
    unbuilt: int = 0
    asked: int = 0


def opening_includes(source: str) -> list[str]:
    """List the includes before any other code, spelled so that they mean the same from another folder."""
    return read_opening(source)[0]


def read_opening(source: str) -> tuple[list[str], int]:
    """Return the opening includes, and the offset at which they end."""
    with open(source, "rb") as file:
        text = file.read(1 << 15)
    found: list[str] = []
    position = 0
    while (skipped := BLANKS_AND_COMMENTS.match(text, position)) and (include := INCLUDE.match(text, skipped.end())):
        found.append(spelled_from_anywhere(source, include[1]))
        position = include.end()
    return found, position


def spelled_from_anywhere(source: str, include: bytes) -> str:
    """Give an include its whole path if it names a file beside the source."""
    name = os.fsdecode(include)
    beside = os.path.join(os.path.dirname(os.path.abspath(source)), name[1:-1])
    return f'"{beside}"' if name[0] == '"' and os.path.exists(beside) else name


def can_use_header(source: str, flags: Sequence[str]) -> bool:
    """Require an absolute source. With a relative one, the header would change __FILE__ in the source's neighbours."""
    return os.path.isabs(source) and not source.endswith(".c") and not any(map(_UNSUITABLE_FLAG.match, flags))


def without_own_macros(argv: Sequence[str]) -> tuple[list[str], list[str]]:
    """Poison the macros that hold the source's name, as older branches have. Return the command, and those macros.

    A header that expands one of them cannot be shared, and so it fails to compile.
    """
    name = os.path.basename(CompilerArguments(argv).source)
    macros = [word for word in argv if word[:2] == "-D" and name in word]
    return with_poisoned_macros(argv, macros.__contains__), macros


def own_macro_file(macros: Sequence[str], folder: Path, disk: DiskState) -> Path:
    """Write a file that gives these macros their true values, after a precompiled header."""
    pairs = (word[2:].split("=", 1) for word in macros)
    return write_macro_file([f"#undef {name}\n#define {name} {value}" for name, value in pairs], folder, disk)


def write_macro_file(lines: Sequence[str], folder: Path, disk: DiskState) -> Path:
    text = "".join(f"{line}\n" for line in ["#pragma GCC system_header", *lines])
    path = folder / f"{disk.hash_text(text)}.h"
    write_atomically(path, text)
    return path


class _Member(NamedTuple):
    source: str
    flags: tuple[str, ...]
    is_built: bool


def find_groups(build: Path) -> dict[str, Group]:
    members = []
    for entry in read_database(build):
        if os.path.exists(entry["file"]):
            flags = (entry["directory"], entry["command"].rpartition(" -o ")[0])
            members.append(_Member(entry["file"], flags, object_of(entry).exists()))
    return _grouped(members)


def _grouped(members: Sequence[_Member]) -> dict[str, Group]:
    """Give each source the longest run of opening includes that enough sources with its flags share."""
    openings = {}
    for source, flags, _ in members:
        includes = opening_includes(source)
        openings[source] = [(flags, tuple(includes[:length])) for length in range(len(includes), 0, -1)]
    sharing = Counter(opening for own in openings.values() for opening in own)
    groups: dict[object, Group] = {}
    found = {}
    for source, _, is_built in members:
        longest = next((opening for opening in openings[source] if sharing[opening] >= MIN_GROUP), None)
        if longest:
            found[source] = groups.setdefault(longest, Group(*longest))
            found[source].unbuilt += not is_built
    return found


# A header costs about two plain compiles, and saves two thirds of each one that uses it.
MIN_USERS = 4
EXPECTED_BYTES = 400 << 20


class _HeaderFile(TypedDict):
    # The encoded inputs of its compile.
    saw: dict[str, str]


class PrecompiledHeader(NamedTuple):
    # It holds this header, and any other one that this is built on.
    folder: Path
    inputs: Observations
    # The compiler's arguments for the source, with this header.
    arguments: list[str]

    def add_to(self, trace: Trace, command: Invocation) -> None:
        """Make the trace and the dependency file the same as after a compile without this header."""
        trace.inputs |= self.inputs
        listing = Path(command.cwd, CompilerArguments(command.argv).dependency_file)
        if listing.is_file():
            own_files = re.escape(os.fsencode(self.folder)) + rb"/[\w./]+:?"
            listing.write_bytes(re.sub(own_files, b"", listing.read_bytes()))


class PrecompiledHeaders:
    def __init__(self, folder: Path, build: Path, watcher: Watcher, salt: str, budget: int, jobs: int) -> None:
        """Keep at most `budget` bytes of headers in `folder`."""
        self._folder, self._build, self._watcher, self._salt = folder, build, watcher, salt
        self._jobs, self._mutex = jobs, threading.Lock()
        self._groups: dict[str, Group] = {}
        self._claimed: set[Path] = set()
        self._inputs: dict[Path, Observations] = {}
        for unfinished in [each for each in folder.iterdir() if not (each / "saw.json").exists()]:
            remove(unfinished)
        self._free = budget - sum(path.stat().st_size for path in folder.glob("*/*.gch"))
        # The compile time of each header that this build has made.
        self.seconds: dict[Path, float] = {}

    def get(self, command: Invocation) -> PrecompiledHeader | None:
        poisoned, own_macros = without_own_macros(command.argv)
        arguments = CompilerArguments(poisoned)
        with self._mutex:
            self._groups = self._groups or find_groups(self._build)
        group = self._groups.get(arguments.source)
        if not group or not can_use_header(arguments.source, arguments.flags):
            return None
        template = command._replace(argv=arguments.flags)
        path = self._path_of(template, group)
        if not self._is_current(path, command):
            self._build_one(template, group)
            if not self._is_current(path, command):
                return None
        argv = ["-include", str(path), "-Winvalid-pch", "-Werror=invalid-pch", "-fpch-deps"]
        if own_macros:
            argv += ["-include", str(own_macro_file(own_macros, path.parent, self._watcher.disk))]
        return PrecompiledHeader(path.parent, self._inputs[path], [*argv, *poisoned[1:]])

    def _path_of(self, template: Invocation, group: Group) -> Path:
        key = self._watcher.disk.hash_text("\0".join([self._salt, template.cwd, *template.argv, *group.includes]))
        return self._folder / key / "opening.h"

    def _is_current(self, path: Path, command: Invocation) -> bool:
        if path not in self._inputs and (stored := store.load_as(path.with_name("saw.json"), _HeaderFile)):
            self._inputs.setdefault(path, decode(stored["saw"]))
        inputs = self._inputs.get(path)
        return inputs is not None and self._watcher.disk.all_match(inputs, command.env)

    def _build_one(self, template: Invocation, own: Group) -> None:
        """Build this group's header if enough files will use it. If another job has claimed it, build the next one."""
        own.asked += 1
        # Files with no object yet will follow. Otherwise, only several misses show that more than one file has changed.
        if not self._is_worth_it(own.unbuilt - own.asked + 1) and (own.unbuilt >= own.asked or own.asked < MIN_USERS):
            return
        alike = [group for group in set(self._groups.values()) if group.flags == own.flags]
        later = [group for group in alike if self._is_worth_it(group.unbuilt - group.asked)]
        for group in (own, *sorted(later, key=lambda group: -group.unbuilt)):
            path = self._path_of(template, group)
            if not self._is_current(path, template) and self._claim(path):
                self._build_header(template, path, group.includes)
                return

    def _is_worth_it(self, files: int) -> bool:
        """Tell whether enough files will use a header. Those that start while it is being built cannot."""
        return files - self._jobs + 1 >= MIN_USERS

    def _claim(self, path: Path) -> bool:
        """Reserve a header and its disk space. A build makes only one attempt at each header."""
        with self._mutex:
            if path in self._claimed:
                return False
            self._claimed.add(path)
            self._inputs.pop(path, None)
            self._free += sum(old.stat().st_size for old in path.parent.glob("*.gch"))
            empty_folder(path.parent)
            if self._free < EXPECTED_BYTES:
                return False
            self._free -= EXPECTED_BYTES
            return True

    def _build_header(self, template: Invocation, path: Path, includes: tuple[str, ...]) -> None:
        began, compiled, again = time.monotonic(), Path(f"{path}.gch"), path.with_name("again.cpp")
        for each in (path, again):
            write_atomically(each, "".join(f"#include {name}\n" for name in includes))
        argv = ["-Wfatal-errors", "-c", "-MD", "-MF", f"{path}.d", "-x", "c++-header", str(path), "-o", str(compiled)]
        done = self._watcher.run(template._replace(argv=[*template.argv, *argv]))
        if done.status or done.trace.untraced or not _is_guarded(template, path, again):
            remove(compiled)
        else:
            inputs = done.trace.inputs | self._watcher.disk.variables(done.trace.variables, template.env)
            store.save(path.with_name("saw.json"), _HeaderFile(saw=encode(inputs)), indent=None)
            self.seconds[compiled] = time.monotonic() - began
        with self._mutex:
            self._free += EXPECTED_BYTES - (compiled.stat().st_size if compiled.exists() else 0)


def _is_guarded(template: Invocation, header: Path, again: Path) -> bool:
    """Tell whether including the same files again adds nothing. The source does that after the header."""
    argv = [*template.argv, "-include", str(header), "-E", "-dD", "-fpch-preprocess", str(again), "-w"]
    status, output, _ = run_untraced(template._replace(argv=argv))
    _, used, rest = output.partition(b"#pragma GCC pch_preprocess")
    added = [line for line in rest.splitlines()[1:] if line.strip() and not re.match(rb"# \d", line)]
    return bool(used) and not status and not added
