"""Finds and reads patches: anchored edits in YAML, and unified diffs."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from npubuild import document
from npubuild.errors import Problem, unknown

SUFFIXES = (".yaml", ".yml", ".patch", ".diff")
MAX_DIFF_BYTES = 64 << 20
_HUNK = re.compile(rb"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")


class Edit(NamedTuple):
    """Inserts lines after the line on which the only match of `after` ends."""

    file: str
    after: re.Pattern[bytes]
    insert: bytes
    where: str

    def apply(self, content: bytes) -> bytes:
        matches = list(self.after.finditer(content))
        if len(matches) != 1:
            fix = "Adjust 'after' so that it matches once, or leave the patch out of patches=."
            raise Problem(f"the anchor matches {len(matches)} times in {self.file}", where=self.where, fix=fix)
        end = content.find(b"\n", max(matches[0].end() - 1, 0)) + 1
        if not end:
            return content + b"\n" + self.insert
        return content[:end] + self._lines_for(content) + content[end:]

    def undo(self, content: bytes) -> bytes:
        """The content without this edit, if it is there already."""
        without = content.replace(self._lines_for(content), b"", 1)
        return without if len(self.after.findall(without)) == 1 and self.apply(without) == content else content

    def _lines_for(self, content: bytes) -> bytes:
        return self.insert.replace(b"\n", b"\r\n") if b"\r\n" in content else self.insert


def find_patch(name: str, here: Path, folders: Sequence[Path]) -> Path:
    """A patch by its path, or by its name in one of the folders."""
    candidates = [folder / f"{name}{suffix}" for folder in folders for suffix in ("", *SUFFIXES)]
    for path in [here / name] if "/" in name else candidates:
        if path.is_file():
            return path
    known = {path.stem for folder in folders for path in folder.glob("*") if path.suffix in SUFFIXES}
    raise unknown("patch", name, [*known, "none"])


def is_anchored(path: Path) -> bool:
    return path.suffix in (".yaml", ".yml")


def check_patch(path: Path) -> None:
    (read_edits if is_anchored(path) else read_diff)(path)


def inside_tree(name: str, place: object) -> str:
    parts = PurePosixPath(name).parts
    if not parts or parts[0] == "/" or ".." in parts or ".git" in parts:
        raise Problem(f"'{name}' is outside the sources", where=place, fix="Give a path from the top of the tree.")
    return "/".join(parts)


def read_edits(path: Path) -> list[Edit]:
    data = document.fields(document.load(path), "a patch", ("doc", "edits"), ("edits",))
    edits = []
    for entry in document.items(data["edits"], "'edits'"):
        keys = ("file", "after", "insert")
        edit = document.fields(entry, "an edit", keys, keys)
        file, after, insert = (document.text(edit[key], f"'{key}'") for key in keys)
        place = document.where(after)
        try:
            anchor = re.compile(after.encode(), re.MULTILINE)
        except re.error as error:
            fix = "Put a backslash before ( ) [ ] * + ? to match them as they are."
            raise Problem(f"'after' is not a regular expression: {error}", where=place, fix=fix) from None
        edits.append(Edit(inside_tree(file, document.where(file)), anchor, insert.rstrip("\n").encode() + b"\n", place))
    return edits


def read_diff(path: Path) -> bytes:
    """The diff, checked line by line. This needs no git, which the box may not have yet."""
    if path.stat().st_size > MAX_DIFF_BYTES:
        raise Problem("the patch is larger than 64 MiB", where=path, fix="Commit such a change, and build from repo=.")
    content = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    if not re.search(rb"^(diff --git |\+\+\+ )", content, re.MULTILINE):
        raise Problem("this is not a unified diff", where=f"{path}:1", fix="Make it with `git diff`; save it as UTF-8.")
    if re.search(rb"^@@ .*\r$", content, re.MULTILINE) and content.count(b"\n") == content.count(b"\r\n"):
        content = content.replace(b"\r\n", b"\n")  # the whole file was saved on Windows
    content += b"" if content.endswith(b"\n") else b"\n"
    old = new = start = 0
    for number, line in enumerate(content.split(b"\n")[:-1], 1):
        if old > 0 or new > 0:
            if line[:1] not in b" +-\\":
                break
            old -= line[:1] in b" -"
            new -= line[:1] in b" +" or not line
        elif hunk := _HUNK.match(line):
            old, new, start = int(hunk[1] or 1), int(hunk[2] or 1), number
        elif line.startswith((b"--- ", b"+++ ")) and not line[4:].startswith(b"/dev/null"):
            inside_tree(line[4:].split(b"\t")[0].decode(errors="replace"), f"{path}:{number}")
    if old or new:
        fix = "Make the patch again with `git diff`."
        raise Problem("this hunk does not have the lines that its header counts", where=f"{path}:{start}", fix=fix)
    return content
