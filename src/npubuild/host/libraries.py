"""What the system's loader says of a shared library, and the names of C++ symbols as people write them."""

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


def read_loading(said: str) -> Loading:
    """From the output of `ldd -r`."""
    return Loading(
        loaded=set(map(os.path.realpath, re.findall(r"=> (/.+) \(0x", said))),
        absent=list(dict.fromkeys(re.findall(r"^\s*(\S+) => not found", said, re.MULTILINE))),
        undefined=list(dict.fromkeys(re.findall(r"^undefined symbol: ([^\s,]+).*?\t\((.+)\)$", said, re.MULTILINE))),
        lacking_versions=list(dict.fromkeys(re.findall(r"version `(\S+)' not found", said))),
    )


def try_loading(library: Path, folders: Sequence[Path]) -> Loading:
    """Binds every symbol, and runs none of the library's code. `folders` are searched before the person's own."""
    search_path = [*map(str, folders), os.environ.get("LD_LIBRARY_PATH", "")]
    env = {**os.environ, "LC_ALL": "C", "LD_LIBRARY_PATH": ":".join(filter(None, search_path))}
    return read_loading(ask(["ldd", "-r", library], env=env)[1])


def demangled(symbols: Sequence[str]) -> list[str]:
    """They stay as they are on a machine without binutils."""
    status, output = ask(["c++filt", "--", *symbols]) if symbols else (1, "")
    return output.splitlines() if status == 0 else list(symbols)
