"""Reads unified diffs, and lets git apply, merge and write them on copies of files."""

import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from npubuild.core import Problem, msg
from npubuild.core.contents import File, read_file, write_file
from npubuild.trees.repository import inside_tree

MAX_DIFF_BYTES = 64 << 20
_HUNK = re.compile(rb"@@ -\d{1,9}(?:,(\d{1,9}))? \+\d{1,9}(?:,(\d{1,9}))? @@")
_MAKE_AGAIN = msg("Make the patch again with `git diff`.")


@dataclass
class Section:
    """Holds the part of a diff that is about one file."""

    lines: list[bytes] = field(default_factory=list)
    # The paths after --- and +++, but for /dev/null.
    paths: list[bytes] = field(default_factory=list)
    has_hunks: bool = False

    @property
    def text(self) -> bytes:
        return b"".join(line + b"\n" for line in self.lines)


class FileDiff(NamedTuple):
    name: str
    text: bytes
    # How many folders to take off the start of its paths.
    strip: int


class Attempt(NamedTuple):
    file: File | None
    # The line at which it failed, or 0.
    failed_at: int
    # Whether a hunk was found at another line than it names.
    moved: bool


def read_diff(path: Path) -> list[Section]:
    """Read a diff, and check it line by line. This needs no git, which the machine may not have yet."""
    sections: list[Section] = []
    lines = _lines_of(path)
    position = 0
    while position < len(lines):
        line = lines[position]
        opens_a_pair = line.startswith(b"--- ") and b"".join(lines[position + 1 : position + 2]).startswith(b"+++ ")
        if line.startswith(b"diff --git ") or (opens_a_pair and (not sections or sections[-1].has_hunks)):
            sections.append(Section())
        end = _end_of_hunk(path, lines, position) if _HUNK.match(line) else position + 1
        if sections:
            sections[-1].lines += lines[position:end]
            sections[-1].has_hunks |= line.startswith((b"@@ ", b"GIT binary patch"))
            if line.startswith((b"--- ", b"+++ ")) and not line[4:].startswith(b"/dev/null"):
                name = line[4:].split(b"\t")[0].strip(b'"')
                inside_tree(name.decode(errors="replace"), f"{path}:{position + 1}")
                sections[-1].paths.append(name)
        position = end
    if not sections:
        fix = msg("Make it with `git diff`; save it as UTF-8.")
        raise Problem(msg("this is not a unified diff"), where=f"{path}:1", fix=fix)
    return sections


def _lines_of(path: Path) -> list[bytes]:
    if path.stat().st_size > MAX_DIFF_BYTES:
        fix = msg("Commit such a change, and build from repo=.")
        raise Problem(msg("the patch is larger than 64 MiB"), where=path, fix=fix)
    content = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    if re.search(rb"^@@ .*\r$", content, re.MULTILINE) and content.count(b"\n") == content.count(b"\r\n"):
        content = content.replace(b"\r\n", b"\n")  # the whole file was saved on Windows
    return content.removesuffix(b"\n").split(b"\n")


def _end_of_hunk(path: Path, lines: list[bytes], start: int) -> int:
    header = _HUNK.match(lines[start])
    assert header
    old, new = int(header[1] or 1), int(header[2] or 1)
    position = start + 1
    while (old > 0 or new > 0) and position < len(lines):
        mark = lines[position][:1] or b" "  # some editors take the space off an empty line
        if mark not in b" +-\\":
            break
        if mark in b" -":
            old -= 1
        if mark in b" +":
            new -= 1
        position += 1
    if old or new:
        where = f"{path}:{start + 1}"
        raise Problem(msg("this hunk does not have the lines that its header counts"), where=where, fix=_MAKE_AGAIN)
    return position


def split_by_file(path: Path, exists: Callable[[str], bool]) -> list[FileDiff]:
    """Split a diff by file. Its paths may start with a/ and b/, with two other folders, or at the top of the tree."""
    sections = read_diff(path)
    prefixes = {b"a", b"b"}
    for section in sections:
        prefixes |= _prefixes_of(section)
    found = []
    for section in sections:
        if _has_a_prefix(section, prefixes):
            found.append(_file_diff(path, section, 1))
            continue
        diff = _file_diff(path, section, 0)
        shorter = diff.name.partition("/")[2]
        names_the_top_folder = len(section.paths) == 2 and shorter and not exists(diff.name) and exists(shorter)
        found.append(_file_diff(path, section, 1) if names_the_top_folder else diff)
    return found


def _prefixes_of(section: Section) -> set[bytes]:
    """Return the first folders of a section's two paths, if they differ."""
    firsts = {path.partition(b"/")[0] for path in section.paths if b"/" in path}
    return firsts if len(firsts) == 2 else set()


def _has_a_prefix(section: Section, prefixes: set[bytes]) -> bool:
    if len(section.paths) == 2:
        return bool(_prefixes_of(section))
    paths = section.paths
    if section.lines[0].startswith(b"diff --git "):
        both = section.lines[0].removeprefix(b"diff --git ").replace(b'"', b"")
        middle = len(both) // 2
        if both[:middle] != both[middle + 1 :]:
            return True
        paths = [both[:middle]]  # for a new file, `git diff --no-index` gives the same path twice
    return any(b"/" in path and path.partition(b"/")[0] in prefixes for path in paths)


def _file_diff(patch: Path, section: Section, strip: int) -> FileDiff:
    with tempfile.TemporaryDirectory() as folder:
        done = _git(folder, "apply", f"-p{strip}", "--numstat", "--summary", "-z", stdin=section.text)
    rows, _, summary = done.stdout.rpartition(b"\0")
    if done.returncode or not rows:
        raise Problem(done.stderr.decode(errors="replace").strip(), where=patch, fix=_MAKE_AGAIN)
    if re.search(rb"^ (rename |copy |\w+ mode 120000 )", summary, re.MULTILINE):
        fix = msg("Make it with `git diff --no-renames`, and without symbolic links.")
        raise Problem(msg("the patch renames, copies or links a file"), where=patch, fix=fix)
    return FileDiff(inside_tree(os.fsdecode(rows.split(b"\t", 2)[2]), patch), section.text, strip)


def _git(folder: str, *words: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    """Run git outside any repository. It then treats a submodule's files like others, and ignores user settings."""
    env = {"PATH": os.environ["PATH"], "GIT_CEILING_DIRECTORIES": os.path.dirname(folder), "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.run(["git", *words], cwd=folder, env=env, input=stdin, capture_output=True)


def try_diff(diff: FileDiff, file: File | None, *options: str) -> Attempt:
    with tempfile.TemporaryDirectory() as folder:
        write_file(Path(folder), diff.name, file)
        done = _git(folder, "apply", "--verbose", "--whitespace=nowarn", f"-p{diff.strip}", *options, stdin=diff.text)
        result = read_file(Path(folder, diff.name))
    if not done.returncode:
        return Attempt(result, 0, b"(offset " in done.stderr)
    place = re.search(rb"patch failed: .*:(\d+)$", done.stderr, re.MULTILINE)
    return Attempt(file, max(int(place[1]), 1) if place else 1, False)


def merge(mine: bytes, base: bytes, theirs: bytes, winner: str) -> bytes | None:
    """Merge two changes. Where they overlap, `winner` decides: "ours" or "theirs". Return None for binary files."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in (("mine", mine), ("base", base), ("theirs", theirs)):
            Path(folder, name).write_bytes(content)
        done = _git(folder, "merge-file", "-p", f"--{winner}", "mine", "base", "theirs")
    return None if done.returncode else done.stdout


def write_diff(old: Mapping[str, File | None], new: Mapping[str, File | None]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        for side, files in (("a", old), ("b", new)):
            Path(folder, side).mkdir()
            for name, file in files.items():
                if file:
                    write_file(Path(folder, side), name, file)
        options = ("--no-index", "--no-prefix", "--no-renames", "--binary")
        return _git(folder, "-c", "core.quotepath=false", "diff", *options, "a", "b").stdout
