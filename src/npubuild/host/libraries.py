"""Asks the system's loader about a shared library, and demangles C++ symbols."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from npubuild.host.system import ask


class Loading(NamedTuple):
    # The real paths of the libraries that are loaded with it, and the names of those that are not found.
    loaded: set[str]
    absent: list[str]
    # Each symbol that nothing defines, with the library that uses it.
    undefined: list[tuple[str, str]]
    # Such as GLIBCXX_3.4.32.
    lacking_versions: list[str]


def parse_ldd(output: str) -> Loading:
    """Parse the output of `ldd -r`."""
    return Loading(
        loaded=set(map(os.path.realpath, re.findall(r"=> (/.+) \(0x", output))),
        absent=list(dict.fromkeys(re.findall(r"^\s*(\S+) => not found", output, re.MULTILINE))),
        undefined=list(dict.fromkeys(re.findall(r"^undefined symbol: ([^\s,]+).*?\t\((.+)\)$", output, re.MULTILINE))),
        lacking_versions=list(dict.fromkeys(re.findall(r"version `(\S+)' not found", output))),
    )


def try_loading(library: Path, folders: Sequence[Path]) -> Loading:
    """Bind all symbols of a library, and run none of its code. `folders` are searched before the person's own."""
    search_path = [*map(str, folders), os.environ.get("LD_LIBRARY_PATH", "")]
    env = {**os.environ, "LC_ALL": "C", "LD_LIBRARY_PATH": ":".join(filter(None, search_path))}
    return parse_ldd(ask(["ldd", "-r", library], env=env)[1])


def demangled(symbols: Sequence[str]) -> list[str]:
    """Demangle C++ symbols. On a machine without binutils they stay as they are."""
    status, output = ask(["c++filt", "--", *symbols]) if symbols else (1, "")
    return output.splitlines() if status == 0 else list(symbols)
