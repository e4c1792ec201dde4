"""What each source is expected to cost, and how long the compiles that are left will take."""

import time
from collections import deque
from collections.abc import Iterable, Mapping
from pathlib import Path

# Fitted to a real build: the headers cost about as much as this many bytes of the source's own code.
_BYTES_FOR_HEADERS = 12_000
# The slowest files come first, and their times say little of the rest.
_TELLING_SHARE = 0.1
_RECENT_FILES = 60


def expected_costs(sources: Iterable[Path], earlier_seconds: Mapping[Path, float]) -> dict[Path, float]:
    """By the times of an earlier build. Where those do not tell, by size."""
    by_size = {source: 1 + source.stat().st_size / _BYTES_FOR_HEADERS for source in sources}
    timed = by_size.keys() & earlier_seconds.keys()
    scale = sum(earlier_seconds[each] for each in timed) / sum(by_size[each] for each in timed) if timed else 1
    return {source: earlier_seconds.get(source) or cost * scale for source, cost in by_size.items()}


class Estimate:
    def __init__(self, jobs: int) -> None:
        self._jobs, self._done = jobs, 0
        # The cost and the seconds of each.
        self._recent = deque[tuple[float, float]](maxlen=_RECENT_FILES)

    def add(self, cost: float, seconds: float) -> None:
        self._recent.append((cost, seconds))
        self._done += 1

    def seconds_left(self, waiting: list[float], running: list[tuple[float, float]]) -> float | None:
        """From the costs of those that wait, and the cost and the start of those that run."""
        if not waiting or self._done < max(_TELLING_SHARE * (self._done + len(waiting)), self._jobs):
            return None
        pace = sum(seconds for _, seconds in self._recent) / (sum(cost for cost, _ in self._recent) or 1)
        rests = [max(cost * pace - (time.monotonic() - began), 0) for cost, began in running]
        return max([(sum(waiting) * pace + sum(rests)) / self._jobs, *rests])
