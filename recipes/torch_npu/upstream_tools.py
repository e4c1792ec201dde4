"""The programs that upstream's build finds on PATH."""

import os
import re
import shlex
from pathlib import Path

from npubuild.api import empty_folder, link, write_script

GENERATORS_DONE = "-- npubuild: the generators have finished"
# Each is used if it is found, and changes the build: the first two rewrite the libraries, and ninja replaces make.
HIDDEN = frozenset({"patchelf", "eu-strip", "ninja", "ninja-build"})


def write_tools(tools: Path, cmake: str) -> None:
    link(tools / "cmake", cmake)
    # setup.py prefers cmake3, and asks for its version right after the generators. Nested builds call cmake.
    # CMake's find_program looks beyond PATH, so mold and ccache cannot be hidden: one is switched off, and the other
    # is a stand-in, since the launcher has ccache inside it.
    # The headers outside the project are left to npubuild.compile.stale.
    program, options = shlex.quote(cmake), "-DMOLD_LINKER=OFF -DCMAKE_DEPENDS_IN_PROJECT_ONLY=ON --no-warn-unused-cli"
    announce = f"echo {shlex.quote(GENERATORS_DONE)} >&2"
    write_script(
        tools / "cmake3",
        f'case $1 in --version) {announce};; -*) ;; *) set -- "$@" {options};; esac\nexec {program} "$@"',
    )
    write_script(tools / "ccache", 'exec "$@"')


def path_without_hidden(path: str, mirrors: Path) -> str:
    """PATH, with each folder that holds a hidden program replaced by a folder of links to its other ones."""
    folders = []
    for folder in dict.fromkeys(os.path.realpath(each) for each in path.split(":") if os.path.isdir(each)):
        names = set(os.listdir(folder))
        if names & HIDDEN:
            mirror = mirrors / re.sub(r"\W", "_", folder)
            if not mirror.is_dir() or set(os.listdir(mirror)) != names - HIDDEN:
                empty_folder(mirror)
                for name in names - HIDDEN:
                    os.symlink(f"{folder}/{name}", mirror / name)
            folder = str(mirror)
        folders.append(folder)
    return ":".join(folders)
