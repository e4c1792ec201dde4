"""Counters that many launchers raise at once: each is a file that grows by one byte."""

import os

TYPE_CHECKING = False  # importing `typing` would cost every compile several milliseconds
if TYPE_CHECKING:
    from npubuild.compile.config import Config


def tally(config: "Config", name: str) -> int:
    with open(os.path.join(config["session"], f"count-{name}"), "ab", buffering=0) as file:
        file.write(b".")
        return file.tell()


def count(session: str, name: str) -> int:
    path = os.path.join(session, f"count-{name}")
    return os.path.getsize(path) if os.path.exists(path) else 0
