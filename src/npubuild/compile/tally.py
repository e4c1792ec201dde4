"""What many launchers count and time at once. Each counter is a file that grows by one byte."""

import os
import time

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


def note_time(config: "Config", what: str, started: float) -> None:
    with open(os.path.join(config["session"], "times"), "ab", buffering=0) as file:
        file.write(os.fsencode(f"{time.monotonic() - started:.3f} {what}\0"))


def times(session: str) -> dict[str, float]:
    """The seconds of each compile that was not found in the cache."""
    path = os.path.join(session, "times")
    if not os.path.exists(path):
        return {}
    with open(path, "rb") as file:
        rows = [row.partition(" ") for row in os.fsdecode(file.read()).split("\0")[:-1]]
    return {what: float(seconds) for seconds, _, what in rows}
