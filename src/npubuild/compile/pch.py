"""Compiles a file with a precompiled header of exactly its own opening includes, when that is safe and pays.

GCC does not notice that a precompiled header is stale, so each use first checks every file that went into it.
Nobody waits: while one process makes a header, the others make another or compile plainly.
"""

from __future__ import annotations

import fcntl
import marshal
import os
import re
import sys
import time

from npubuild.compile import groups
from npubuild.compile.command import Command, read_dependencies
from npubuild.compile.tally import note_time, tally

TYPE_CHECKING = False
if TYPE_CHECKING:
    from npubuild.compile.config import Config

# A header costs about two plain compiles, and saves two thirds of each one that uses it.
MIN_USERS = 4
EXPECTED_BYTES = 400 << 20
# For each file in a header: its path, its size and times, and the hash of its content.
Stamp = list[tuple[str, tuple[int, int, int], str]]


def compile_with_header(config: Config, compiler: str, command: Command) -> int | None:
    """The compiler's exit status, or None if the file is to be compiled plainly."""
    header = _ready_header(config, compiler, command) if groups.is_suited(command) else None
    if header is None:
        return None
    options = ["-include", header, "-Winvalid-pch", "-Werror=invalid-pch", "-fpch-deps"]
    started = time.monotonic()
    status, said = _run([compiler, *options, *command.words])
    note_time(config, command.source, started)
    if status and b"Killed signal" not in said:  # out of memory is for the build to answer
        return None
    sys.stderr.buffer.write(said)
    if not status and command.dependency_file:
        _tidy_dependencies(config, command.dependency_file, header)
    tally(config, "with_header")
    return status


def _run(words: list[str]) -> tuple[int, bytes]:
    """A command's exit status and output, without the time that importing subprocess takes."""
    reader, writer = os.pipe()
    pid = os.posix_spawn(words[0], words, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, writer, n) for n in (1, 2)])
    os.close(writer)
    with open(reader, "rb") as pipe:
        output = pipe.read()
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), output


def _tidy_dependencies(config: Config, path: str, header: str) -> None:
    """Drops the header. What is inside it stays listed, so the file reads as after a plain compile."""
    with open(path, "rb") as file:
        text = re.sub(re.escape(os.fsencode(header)) + rb"(\.gch)?:?", b"", file.read())
    if config["ccache"]:  # it would make these paths relative too, at some thirty system calls for each
        base = config["workspace"]
        text = text.replace(os.fsencode(f" {base}/"), os.fsencode(f" {os.path.relpath(base)}/"))
    with open(path, "wb") as file:
        file.write(text)


def _groups(config: Config) -> groups.Groups:
    """Worked out once per build, by the first launcher that needs them."""
    with open(os.path.join(config["session"], "groups"), "ab+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        if not os.fstat(file.fileno()).st_size:
            marshal.dump(groups.find_groups(config["compile_commands"], config["macros"]), file)
        file.seek(0)
        found: groups.Groups = marshal.loads(file.read())
    return found


def _ready_header(config: Config, compiler: str, command: Command) -> str | None:
    if not os.path.exists(config["compile_commands"]):
        return None
    members, known = _groups(config)
    if command.source not in members:
        return None
    number = members[command.source]
    setting, includes, unbuilt = known[number]
    if tuple(groups.opening_includes(command.source)[: len(includes)]) != includes:
        return None
    header = _header_for(config, compiler, command, includes)
    if _is_current(header):
        return header
    seen = tally(config, f"group-{number}")
    # Files with no object yet will follow. Otherwise, only several misses show that more than one file has changed.
    if not _pays(config, unbuilt - seen + 1) and (unbuilt >= seen or seen < MIN_USERS):
        return None
    if not _make_once(config, compiler, command, includes):
        # Another launcher is at it. If this one would compile plainly meanwhile, a header for later is worth more.
        for other_setting, other_includes, waiting in known:
            wanted = other_setting == setting and other_includes != includes and _pays(config, waiting)
            if wanted and _make_once(config, compiler, command, other_includes):
                break
    return header if _is_current(header) else None


def _pays(config: Config, files: int) -> bool:
    """The files that start while a header is being made cannot use it."""
    return files - config["jobs"] + 1 >= MIN_USERS


def _header_for(config: Config, compiler: str, command: Command, includes: tuple[str, ...]) -> str:
    key = _sha256(ascii([config["identity"], compiler, os.getcwd(), command.flags, includes]).encode())
    return os.path.join(config["headers"], key[:20], "opening.h")


def _make_once(config: Config, compiler: str, command: Command, includes: tuple[str, ...]) -> bool:
    """Returns whether this process made the build's one attempt at that header."""
    header = _header_for(config, compiler, command, includes)
    folder = os.path.dirname(header)
    try:
        os.mkdir(os.path.join(config["session"], f"claim-{os.path.basename(folder)}"))
    except FileExistsError:
        return False
    if _is_current(header):
        return False
    os.makedirs(folder, exist_ok=True)
    started = time.monotonic()
    _make(config, compiler, command, header, "".join(f"#include {name}\n" for name in includes))
    note_time(config, header + ".gch", started)
    return True


def _size_and_times(path: str) -> tuple[int, int, int]:
    info = os.stat(path)
    return info.st_size, info.st_mtime_ns, info.st_ctime_ns


def _sha256(data: bytes) -> str:
    import hashlib  # slow to load, and a file outside any group does not need it

    return hashlib.sha256(data).hexdigest()


def _content_hash(path: str) -> str:
    with open(path, "rb") as file:
        return _sha256(file.read())


def _is_current(header: str) -> bool:
    """A generated file that was written again with the same text does not count as changed."""
    try:
        with open(header + ".stamp", "rb") as file:
            stamp: Stamp = marshal.loads(file.read())
        is_same = (times == _size_and_times(path) or content == _content_hash(path) for path, times, content in stamp)
        return os.path.exists(header + ".gch") and all(is_same)
    except (OSError, EOFError, ValueError):
        return False


def _reserve_disk(config: Config, header: str) -> bool:
    """A header that is still being made counts at its expected size."""
    with open(os.path.join(config["session"], "disk"), "w") as guard:
        fcntl.flock(guard, fcntl.LOCK_EX)
        used = 0
        for folder in os.scandir(config["headers"]):
            for file in os.scandir(folder):
                used += EXPECTED_BYTES if file.name.endswith(".draft") else file.stat().st_size
        if used + EXPECTED_BYTES > config["header_budget"]:
            return False
        open(header + ".draft", "w").close()
        return True


def _make(config: Config, compiler: str, command: Command, header: str, text: str) -> None:
    for name in os.listdir(folder := os.path.dirname(header)):
        os.unlink(os.path.join(folder, name))
    if not _reserve_disk(config, header):
        return
    for name in (header, header + ".again.cpp"):
        with open(name, "wb") as file:
            file.write(os.fsencode(text))
    started = time.time_ns()
    making = [
        compiler,
        *command.flags,
        "-c",
        "-MD",
        "-MF",
        header + ".d",
        "-x",
        "c++-header",
        header,
        "-o",
        header + ".draft",
    ]
    failed = _run(making)[0]
    if os.path.exists(header + ".draft"):
        os.replace(header + ".draft", header + ".gch")
    if failed or not _is_guarded(compiler, command, header):
        if os.path.exists(header + ".gch"):
            os.unlink(header + ".gch")
        return
    contents = {path: _content_hash(path) for path in read_dependencies(header + ".d") if path != header}
    stamp = [(path, _size_and_times(path), content) for path, content in contents.items()]
    if all(times[-1] < started for _, times, _ in stamp):
        with open(header + ".stamp", "wb") as file:
            marshal.dump(stamp, file)
        tally(config, "headers")


def _is_guarded(compiler: str, command: Command, header: str) -> bool:
    """The source includes the same files once more, and that must add nothing."""
    words = [compiler, "-include", header, *command.flags, "-E", "-dD", "-fpch-preprocess", header + ".again.cpp"]
    status, output = _run([*words, "-w"])
    _, used, rest = output.partition(b"#pragma GCC pch_preprocess")
    added = [line for line in rest.splitlines()[1:] if line.strip() and not re.match(rb"# \d", line)]
    return bool(used) and not status and not added
