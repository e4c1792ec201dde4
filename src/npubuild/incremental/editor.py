"""Points an editor and gdb at the person's checkout, although the build has compiled a copy of it."""

import json
import os
import shlex
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from npubuild import step
from npubuild.core import msg
from npubuild.core.environment import users_environment
from npubuild.core.files import empty_folder, write_atomically, write_script
from npubuild.incremental.objects.database import read_database, split_command
from npubuild.trees.build_tree import BuildTree
from npubuild.trees.repository import Repository

DATABASE = "compile_commands.json"


def export_compile_commands(tree: BuildTree, build: Path, work: Path, compiler: str, force: bool = True) -> None:
    """Write a compile_commands.json for editors into `work`, from CMake's in `build`, and link it into the checkout."""
    database, original = work / DATABASE, build / DATABASE
    is_stale = original.exists() and (not database.exists() or database.stat().st_mtime <= original.stat().st_mtime)
    if not force and not is_stale:
        return
    if entries := list(_entries_for_checkout(tree, build, compiler)):
        write_atomically(database, json.dumps(entries, indent=1))
    # Link it even if it does not exist yet: a command in the checkout finds this workspace by the link.
    for checkout in tree.checkouts.values():
        if not _link_into(Path(checkout), database):
            print(f"for clangd, pass --compile-commands-dir={work}")


def _entries_for_checkout(tree: BuildTree, build: Path, compiler: str) -> Iterator[dict[str, str]]:
    @cache
    def with_checkout_first(command: str) -> str:
        argv = [compiler]
        for flag in split_command(command)[1:]:
            if flag.startswith("-I") and Path(flag[2:]).is_relative_to(tree.root):
                argv.append(f"-I{tree.place_of(str(Path(flag[2:]).relative_to(tree.root)))}")
            argv.append(flag)  # generated headers are only in the tree
        return shlex.join(argv)

    for entry in read_database(build):
        name = os.path.relpath(entry["file"], tree.root)
        is_added_by_a_patch = tree.origin["unpatched"].get(name) == ""
        if name in tree.files and not is_added_by_a_patch:
            file = str(tree.place_of(name))
            # The command names no object, so running it cannot replace one of the build's.
            ending = shlex.join(["-iquote", os.path.dirname(entry["file"]), "-c", file])
            command = f"{with_checkout_first(entry['command'].rpartition(' -o ')[0])} {ending}"
            yield {"directory": entry["directory"], "command": command, "file": file}


def _link_into(checkout: Path, database: Path) -> bool:
    """Create the link, but only if git ignores its name, and never in place of the person's own file."""
    link = checkout / DATABASE
    if link.exists() or link.resolve() == database.resolve():
        return link.resolve() == database.resolve()
    with users_environment():
        is_ignored = Repository(checkout).git("--no-literal-pathspecs", "check-ignore", DATABASE, check=False)
    if not is_ignored or not checkout.stat().st_mode & stat.S_IWUSR:
        note = msg("the checkout gets no {0}, since it is read-only or git would see that; use {1}", DATABASE, database)
        step.note(note)
        return False
    with suppress(OSError):
        if link.is_symlink() and link.readlink().parts[-2:] == database.parts[-2:]:
            link.unlink()  # it led into a workspace that is gone
        link.symlink_to(database)
    return link.resolve() == database.resolve()


def set_up_gdb(tree: BuildTree, work: Path) -> None:
    """Write a wrapper that tells gdb where the sources are, since debug data has only relative paths."""
    folders = [tree.place_of("."), tree.root]
    others = empty_folder(work / "debugger/elsewhere")
    for path, checkout in sorted(tree.origin.get("elsewhere", {}).items()):
        is_in_a_checkout = any(parent.is_symlink() for parent in (others / path).parents if others in parent.parents)
        if not is_in_a_checkout:
            (others / path).parent.mkdir(parents=True, exist_ok=True)
            (others / path).symlink_to(checkout)
    if any(others.iterdir()):
        folders.insert(0, others)
    tools = shlex.quote(str(work / "debugger"))
    without_this_one = f'PATH=$(echo "$PATH" | tr : "\\n" | grep -vxF {tools} | paste -sd :)'
    directory = shlex.quote(f"directory {':'.join(map(str, folders))}")
    write_script(work / "debugger/gdb", f'{without_this_one}\nexec gdb -iex {directory} "$@"')
    write_atomically(work / "activate.sh", f'if command -v gdb > /dev/null; then export PATH={tools}:"$PATH"; fi\n')
