"""The programs that upstream's build finds on PATH."""

import os
import re
import shlex
from pathlib import Path

from npubuild.compile.setup import write_script
from npubuild.files import empty_folder, link

GENERATORS_DONE = "-- npubuild: the generators have finished"
# Each is used if it is found, and changes the build: patchelf and eu-strip rewrite the libraries, ccache would displace
# the launcher, ninja and mold replace make and ld on newer branches. cmake3 would beat the chosen CMake.
HIDDEN = frozenset(
    {"patchelf", "eu-strip", "ccache", "ninja", "ninja-build", "mold", "ld.mold", "auditwheel", "cmake3"}
)


def write_cmake(tools: Path, cmake: str, marker: Path) -> None:
    link(tools / "cmake", cmake)
    # setup.py asks for cmake3 first, and does so right after its generators. Nested builds call cmake.
    announce = (
        f'[ "$1" != --version ] || {{ touch {shlex.quote(str(marker))}; echo {shlex.quote(GENERATORS_DONE)} >&2; }}'
    )
    write_script(tools / "cmake3", f'{announce}\nexec {shlex.quote(cmake)} "$@"')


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
