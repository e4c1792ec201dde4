"""Leads from a build tree back to the checkout, which is where a person edits."""

import os
import re
from pathlib import Path

from npubuild.trees.build_tree import BuildTree


def place_in_checkout(tree: BuildTree, name: str, line: int = 0) -> tuple[Path, int] | None:
    """Map a line of the build tree to the checkout. Return None for a file that only the build tree has."""
    if name not in tree.files or tree.origin["unpatched"].get(name) == "":
        return None
    origins = tree.origin["line_origins"].get(name, ())
    if 0 < line <= len(origins):
        line = origins[line - 1]
    return tree.place_of(name), line


class MessageRewriter:
    """Rewrites the places in a compiler's or Python's messages."""

    def __init__(self, tree: BuildTree) -> None:
        self._tree = tree
        start = re.escape(os.fsencode(tree.root))
        self._place = re.compile(rb"(?:%b/|^)([^\s:\"]{1,500})(:|\", line )(\d{0,9})" % start, re.MULTILINE)
        # The sources may have come out of another build tree.
        outer = [folder for folder in Path(tree.origin["checkout"]).parents if BuildTree.is_at(folder)]
        self._next = MessageRewriter(BuildTree(outer[0])) if outer else None

    def __call__(self, output: bytes) -> bytes:
        output = self._place.sub(self._rewrite, output)
        return self._next(output) if self._next else output

    def _rewrite(self, match: re.Match[bytes]) -> bytes:
        name = os.path.normpath(os.path.join(self._tree.root, os.fsdecode(match[1])))
        is_a_place = bool(match[3]) or match[0].startswith(b"/")
        found = place_in_checkout(self._tree, name.removeprefix(f"{self._tree.root}/"), int(match[3] or 0))
        if not found or not is_a_place:
            return match[0]
        path, line = found
        return os.fsencode(path) + match[2] + (b"%d" % line if match[3] else b"")
