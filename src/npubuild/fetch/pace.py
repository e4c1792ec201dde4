"""Decides when to leave a slow source for the next one, and comes back to it if no other one works."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

# A source trickles if it stays below this rate for this long. At this rate, 170 MB take half an hour.
MIN_BYTES_PER_SECOND = 100_000
PATIENCE_SECONDS = 15


class Trickles(Exception):
    """Reports that a source is too slow to wait for."""


class Turn(NamedTuple):
    source: str
    # False if it is this source's second turn, or if no other source is left to try.
    may_leave: bool


class Turns:
    """Yields each source once, and then once more each one that was put off."""

    def __init__(self, sources: Iterable[str]) -> None:
        self._waiting = deque(sources)
        self._put_off = set[str]()

    def __iter__(self) -> Iterator[Turn]:
        while self._waiting:
            source = self._waiting.popleft()
            yield Turn(source, may_leave=bool(self._waiting) and source not in self._put_off)

    def put_off(self, source: str) -> None:
        """Give a source another turn after the others, unless it has had that already."""
        if source not in self._put_off:
            self._put_off.add(source)
            self._waiting.append(source)


class Pace:
    """Watches one transfer."""

    def __init__(self, received: int = 0) -> None:
        self._since, self._received = time.monotonic(), received

    def check(self, received: int) -> None:
        """Take the number of bytes so far. Raise `Trickles` if too few have come of late."""
        seconds = time.monotonic() - self._since
        if seconds < PATIENCE_SECONDS:
            return
        if received - self._received < MIN_BYTES_PER_SECOND * seconds:
            raise Trickles
        self._since, self._received = time.monotonic(), received
