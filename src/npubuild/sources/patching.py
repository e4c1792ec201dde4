"""Moves a tree from one set of patches to another: whole or not at all, and around a person's edits.

For each patched file the state keeps its content before and after the set. A change of set is worked out on copies,
merged with whatever the person has changed since, written to a journal, and only then put into the tree.
"""

import base64
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from npubuild import store
from npubuild.errors import Problem
from npubuild.files import write_atomically
from npubuild.sources.patch_files import inside_tree, is_anchored, read_diff, read_edits
from npubuild.sources.state import state_folder


class File(NamedTuple):
    content: bytes
    executable: bool


Files = dict[str, File | None]


def read_file(path: Path) -> File | None:
    return File(path.read_bytes(), bool(path.stat().st_mode & 0o100)) if path.is_file() else None


def write_file(path: Path, file: File | None) -> None:
    if file is None:
        path.unlink(missing_ok=True)
    elif file != read_file(path):
        write_atomically(path, file.content, 0o755 if file.executable else 0o644)


class PatchedTree:
    def __init__(self, tree: Path, state: Path) -> None:
        self.tree = tree
        self._file = state_folder(state, tree) / "patches.json"
        stored = store.load(self._file)
        self.before, self.after, self._journal = (
            _decode(stored.get(key, {})) for key in ("before", "after", "journal")
        )

    def apply(self, patches: Sequence[Path]) -> None:
        self._commit(self._journal)
        before: Files = dict(self.before)
        after: Files = dict(self.before)
        touched: set[str] = set()
        for patch in patches:
            for name in _files_of(patch):
                if not (self.tree / name).resolve().is_relative_to(self.tree.resolve()):
                    raise Problem(f"{name} is a link out of the sources", where=patch, fix="Patch the real file.")
                if name not in after:
                    before[name] = after[name] = _without(patch, name, read_file(self.tree / name))
                after[name] = _with(patch, name, after[name])
                touched.add(name)
        changes = {name: self._merged(name, after[name]) for name in after}
        self.before, self.after = ({name: files[name] for name in touched} for files in (before, after))
        self._commit(changes)

    def _merged(self, name: str, wanted: File | None) -> File | None:
        current = read_file(self.tree / name)
        if name not in self.after or current in (self.after[name], self.before[name], wanted):
            return wanted
        base = self.after[name]
        if wanted == base:
            if not _has_lost(current, self.before[name], base):
                return current
            base = self.before[name]  # as after `git stash; git pull`
        if (
            current
            and base
            and wanted
            and (content := _merge(current.content, base.content, wanted.content)) is not None
        ):
            return File(content, wanted.executable)
        fix = "Nothing was changed. Keep your edit with `npubuild save_patch NAME` or undo it, then run again."
        raise Problem("your edit overlaps a patch that has to change", where=self.tree / name, fix=fix)

    def _commit(self, changes: Files) -> None:
        if not changes:
            return
        state = {"before": _encode(self.before), "after": _encode(self.after)}
        store.save(self._file, {**state, "journal": _encode(changes)})
        for name, file in changes.items():
            write_file(self.tree / name, file)
        store.save(self._file, state)
        self._journal = {}


def _has_lost(current: File | None, before: File | None, after: File | None) -> bool:
    """Whether nothing is left of the patches. A person may well have changed a part of them."""
    now, old, new = (set(file.content.splitlines()) if file else set() for file in (current, before, after))
    return old != new and not (new - old) & now and bool(new - old or old - new <= now)


def _encode(files: Files) -> dict[str, object]:
    return {name: file and [base64.b64encode(file.content).decode(), file.executable] for name, file in files.items()}


def _decode(stored: dict[str, tuple[str, bool] | None]) -> Files:
    return {name: File(base64.b64decode(file[0]), file[1]) if file else None for name, file in stored.items()}


def git_outside_a_repository(folder: str, *words: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    """On plain files, git treats a submodule's like any other, and the user's settings play no part."""
    env = {"PATH": os.environ["PATH"], "GIT_CEILING_DIRECTORIES": os.path.dirname(folder), "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.run(["git", *words], cwd=folder, env=env, input=stdin, capture_output=True)


def _files_of(patch: Path) -> list[str]:
    if is_anchored(patch):
        return list(dict.fromkeys(edit.file for edit in read_edits(patch)))
    with tempfile.TemporaryDirectory() as folder:
        done = git_outside_a_repository(folder, "apply", "--numstat", "--summary", "-z", stdin=read_diff(patch))
    rows, _, summary = done.stdout.rpartition(b"\0")
    if done.returncode or not rows:
        raise Problem(done.stderr.decode(errors="replace").strip(), where=patch, fix="Make it again with `git diff`.")
    if b" rename " in summary or b" copy " in summary or b" 120000 " in summary:
        fix = "Make it with `git diff --no-renames`, and without symbolic links."
        raise Problem("the patch renames, copies or links a file", where=patch, fix=fix)
    return list(dict.fromkeys(inside_tree(os.fsdecode(row.split(b"\t", 2)[2]), patch) for row in rows.split(b"\0")))


def _git_apply(patch: Path, name: str, file: File | None, *options: str) -> tuple[File | None, str]:
    only = "--include=" + "".join(f"\\{letter}" if letter in "*?[\\" else letter for letter in name)
    with tempfile.TemporaryDirectory() as folder:
        write_file(Path(folder, name), file)
        done = git_outside_a_repository(folder, "apply", "--whitespace=nowarn", only, *options, stdin=read_diff(patch))
        return read_file(Path(folder, name)), done.stderr.decode(errors="replace").strip() if done.returncode else ""


def _with(patch: Path, name: str, file: File | None) -> File | None:
    if not is_anchored(patch):
        result, complaint = _git_apply(patch, name, file)
        if complaint:
            fix = "Nothing was changed. Make the patch again for this commit, or leave it out of patches=."
            raise Problem(f"it does not apply to {name}:\n{complaint}", where=patch, fix=fix)
        return result
    for edit in (edit for edit in read_edits(patch) if edit.file == name):
        if file is None:
            raise Problem(f"the sources have no {name}", where=edit.where, fix="Correct 'file', or use patches=none.")
        file = file._replace(content=edit.apply(file.content))
    return file


def _without(patch: Path, name: str, file: File | None) -> File | None:
    """The file as it was before the patch, for a tree that has it already, as after save_patch."""
    if not is_anchored(patch):
        result, complaint = _git_apply(patch, name, file, "--reverse")
        return file if complaint else result
    for edit in reversed(read_edits(patch)):
        if file and edit.file == name:
            file = file._replace(content=edit.undo(file.content))
    return file


def _merge(current: bytes, base: bytes, wanted: bytes) -> bytes | None:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in (("current", current), ("base", base), ("wanted", wanted)):
            Path(folder, name).write_bytes(content)
        done = git_outside_a_repository(folder, "merge-file", "-p", "current", "base", "wanted")
    return None if done.returncode else done.stdout
