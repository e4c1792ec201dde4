"""Build folders: who owns one, when it is emptied, and what in it cannot be trusted after a crash."""

import fnmatch
import os
import re
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from npubuild import store
from npubuild.errors import Problem
from npubuild.files import digest_of, remove
from npubuild.plan.workspace import Workspace

_BINARY_NAME = re.compile(r"[^.]+|.*\.(o|a|so(\.\d+)*)")


def _note_of(workspace: Workspace, folder: Path) -> Path:
    return workspace.state / "folders" / f"{digest_of(workspace.portable(str(folder)))[:16]}.json"


def is_ours(workspace: Workspace, folder: Path) -> bool:
    return workspace.work.resolve() in folder.resolve().parents or _note_of(workspace, folder).exists()


def require_ours(workspace: Workspace, folder: Path) -> None:
    if not is_ours(workspace, folder) and folder.exists() and any(folder.iterdir()):
        fix = "Move it away or delete it: npubuild empties its build folders, and this one is not its own."
        raise Problem("this build folder was not made by npubuild", where=folder, fix=fix)


def prepare(
    workspace: Workspace,
    folder: Path,
    fresh_on: Sequence[str],
    inputs: Mapping[str, str],
    before_emptying: Callable[[], None],
) -> None:
    """Makes a step's folder. It starts afresh if an input named in `fresh_on` has changed."""
    require_ours(workspace, folder)
    note = _note_of(workspace, folder)
    made_with = {name: inputs[name] for pattern in fresh_on for name in fnmatch.filter(inputs, pattern)}
    made_with["location"] = str(workspace.root)
    if fresh_on and (store.load(note).get("made_with") != made_with or not folder.exists()):
        before_emptying()
        store.save(note, {})
        remove(folder)
        store.save(note, {"made_with": made_with})
    elif not note.exists():
        store.save(note, {})
    folder.mkdir(parents=True, exist_ok=True)


def discard(workspace: Workspace, folder: Path) -> None:
    remove(folder)
    remove(_note_of(workspace, folder))


def files_under(folder: Path) -> Iterable[Path]:
    return (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)


def remove_torn_binaries(files: Iterable[Path], since_ns: int) -> list[Path]:
    """make takes a half-written object for a finished one, since it is newer than its source."""
    candidates = (path for path in files if _BINARY_NAME.fullmatch(path.name) and not path.is_symlink())
    torn = [path for path in candidates if path.is_file() and path.stat().st_mtime_ns >= since_ns and _is_torn(path)]
    for path in torn:
        path.unlink()
    return torn


def _is_torn(path: Path) -> bool:
    size = path.stat().st_size
    with open(path, "rb") as file:
        head = file.read(64)
        if head.startswith(b"!<arch>\n"):
            position = 8
            while position < size:
                file.seek(position + 48)
                length = file.read(10).strip()
                if not length.isdigit():
                    return True
                position += 60 + int(length) + int(length) % 2
            return position > size + 1
    if head.startswith(b"\x7fELF\x02\x01"):
        if len(head) < 64:
            return True
        table, entry, count = struct.unpack_from("<Q10xHH", head, 40)
        return bool(table + entry * count > size)
    # The assembler and the linker write the header last. An empty file with no suffix is a stamp.
    return head.startswith(b"\0" * 16) or (not head and bool(path.suffix))
