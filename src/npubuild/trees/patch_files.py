"""Finds patches, and reads the anchored ones. Unified diffs are read by `diffs`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from npubuild.core import Problem, document, msg, unknown
from npubuild.trees.repository import inside_tree

SUFFIXES = (".yaml", ".yml", ".patch", ".diff")


class Edit(NamedTuple):
    """Inserts lines after the line on which the only match of `after` ends."""

    file: str
    after: re.Pattern[bytes]
    insert: bytes
    where: str

    def apply(self, content: bytes) -> bytes:
        """Insert the lines, unless they are in their place already."""
        matches = list(self.after.finditer(content))
        if len(matches) != 1:
            fix = msg("Change 'after' so that it matches once, or leave the patch out of patches=.")
            what = msg("the anchor matches {0} times in {1}", len(matches), self.file)
            raise Problem(what, where=self.where, fix=fix)
        end = content.find(b"\n", max(matches[0].end() - 1, 0)) + 1
        if not end:
            return content + b"\n" + self.insert
        lines = self.insert.replace(b"\n", b"\r\n") if b"\r\n" in content else self.insert
        if content.startswith(lines, end):
            return content
        return content[:end] + lines + content[end:]


def find_patch(name: str, here: Path, folders: Sequence[Path]) -> Path:
    """Find a patch by its path, or by its name in one of the folders."""
    if "/" in name:
        candidates = [here / name]
    else:
        candidates = [folder / f"{name}{suffix}" for folder in folders for suffix in ("", *SUFFIXES)]
    for path in candidates:
        if path.is_file():
            return path
    known = {path.stem for folder in folders for path in folder.glob("*") if path.suffix in SUFFIXES}
    raise unknown(msg("patch"), name, [*known, "none"])


def is_anchored(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def check_patch(path: Path) -> None:
    from npubuild.trees.diffs import read_diff

    if is_anchored(path):
        read_edits(path)
    else:
        read_diff(path)


def read_edits(path: Path) -> list[Edit]:
    data = document.fields(document.load(path), msg("a patch"), ("doc", "edits"), ("edits",))
    edits = []
    for entry in document.items(data["edits"], "'edits'"):
        keys = ("file", "after", "insert")
        edit = document.fields(entry, msg("an edit"), keys, keys)
        file, after, insert = (document.text(edit[key], f"'{key}'") for key in keys)
        place = document.where(after)
        try:
            anchor = re.compile(after.encode(), re.MULTILINE)
        except re.error as error:
            fix = msg("Put a backslash before ( ) [ ] * + ? to match them as they are.")
            raise Problem(msg("'after' is not a regular expression: {0}", error), where=place, fix=fix) from None
        edits.append(Edit(inside_tree(file, document.where(file)), anchor, insert.rstrip("\n").encode() + b"\n", place))
    return edits
