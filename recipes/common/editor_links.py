"""Leads an editor and gdb to the person's checkout."""

import shlex
import stat
from contextlib import suppress
from pathlib import Path

from npubuild.api import (
    BuildTree,
    Repository,
    empty_folder,
    msg,
    step,
    users_environment,
    write_atomically,
    write_script,
)
from npubuild.compile.database import write_database_for

DATABASE = "compile_commands.json"


def lead_to_checkout(tree: BuildTree, build: Path, work: Path, compiler: str, is_elsewhere: bool) -> None:
    """`build` is CMake's folder. `is_elsewhere` if the checkouts are not the last build's."""
    database, cmakes = work / DATABASE, build / DATABASE
    is_outdated = cmakes.exists() and (not database.exists() or database.stat().st_mtime <= cmakes.stat().st_mtime)
    if not is_elsewhere and not is_outdated:
        return
    own = {name for name in tree.files if tree.origin["unpatched"].get(name) != ""}
    write_database_for(build, tree.root, tree.place_of, own, compiler, database)
    # Also before there is a database: the link leads a command in the checkout to this workspace.
    for checkout in tree.checkouts.values():
        if not _link_into(Path(checkout), database):
            print(f"for clangd, pass --compile-commands-dir={work}")


def _link_into(checkout: Path, database: Path) -> bool:
    """Only where git ignores the name, and never in place of the person's own file."""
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
    """Debug data has paths from the top of the sources. After `source env.sh`, gdb knows where that is."""
    folders = [tree.place_of("."), tree.root]
    others = empty_folder(work / "debugger/elsewhere")
    for path, checkout in sorted(tree.origin.get("elsewhere", {}).items()):
        if not any(
            parent.is_symlink() for parent in (others / path).parents if others in parent.parents
        ):  # nothing is written into a checkout
            (others / path).parent.mkdir(parents=True, exist_ok=True)
            (others / path).symlink_to(checkout)
    if any(others.iterdir()):
        folders.insert(0, others)
    tools = shlex.quote(str(work / "debugger"))
    without_this_one = f'PATH=$(echo "$PATH" | tr : "\\n" | grep -vxF {tools} | paste -sd :)'
    directory = shlex.quote(f"directory {':'.join(map(str, folders))}")
    write_script(work / "debugger/gdb", f'{without_this_one}\nexec gdb -iex {directory} "$@"')
    write_atomically(work / "activate.sh", f'if command -v gdb > /dev/null; then export PATH={tools}:"$PATH"; fi\n')
