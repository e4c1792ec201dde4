"""What a step's own timings say about a machine with more CPUs."""

import heapq
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from npubuild.engine.events import Stage

CPU_COUNTS = (64, 640)


class Link(NamedTuple):
    """One stretch of the longest chain."""

    name: str
    seconds: float


def longest_chain(stages: Sequence[Stage]) -> list[Link]:
    """What no number of CPUs would shorten: each stage, or the slowest of its parts."""
    chain = []
    for stage in stages:
        if stage["parts"]:
            slowest = max(stage["parts"], key=stage["parts"].__getitem__)
            chain.append(Link(f"{stage['name']}: {Path(slowest).name}", stage["parts"][slowest]))
        else:
            chain.append(Link(stage["name"], stage["seconds"]))
    return chain


def seconds_on(cpus: int, stages: Sequence[Stage]) -> float:
    """If memory is no limit, and each part takes as long as it did here."""
    return sum(_side_by_side(stage["parts"].values(), cpus) or stage["seconds"] for stage in stages)


def _side_by_side(parts: Iterable[float], cpus: int) -> float:
    """The slowest start first, each on the CPU that is free soonest."""
    busy_until = [0.0] * cpus
    for seconds in sorted(parts, reverse=True):
        heapq.heapreplace(busy_until, busy_until[0] + seconds)
    return max(busy_until)
