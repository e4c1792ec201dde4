"""The other branches of the miniature, which miniatures/branches.yaml describes."""

from pathlib import Path
from typing import TypedDict

from npubuild.core import document
from npubuild.core.files import remove, write_atomically


class Branch(TypedDict, total=False):
    torch: str
    # The repository of each added submodule, or nothing for one that is taken out.
    submodules: dict[str, str]
    delete: list[str]
    move: dict[str, str]
    write: dict[str, str]
    # A file, a text in it, and what takes its place.
    replace: list[list[str]]


def read_branches(path: Path) -> dict[str, Branch]:
    return dict(document.load(path))


def change_files(folder: Path, branch: Branch) -> None:
    for name in branch.get("delete", ()):
        remove(folder / name)
    for name, new_name in branch.get("move", {}).items():
        (folder / name).rename(folder / new_name)
    for name, text in branch.get("write", {}).items():
        write_atomically(folder / name, text)
    for name, old, new in branch.get("replace", ()):
        text = (folder / name).read_text(encoding="utf-8")
        assert old in text, f"{name} has no {old!r}"
        write_atomically(folder / name, text.replace(old, new, 1))
