"""Finds the parts of a step that more CPUs would not shorten."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from npubuild.engine.events import StageTime


class Link(NamedTuple):
    """Holds one stage of the longest chain."""

    name: str
    seconds: float


def longest_chain(stages: Sequence[StageTime]) -> list[Link]:
    """List the times that no number of CPUs would shorten: each stage, or the slowest of its parts."""
    chain = []
    for stage in stages:
        if stage["parts"]:
            slowest = max(stage["parts"], key=stage["parts"].__getitem__)
            chain.append(Link(f"{stage['name']}: {Path(slowest).name}", stage["parts"][slowest]))
        else:
            chain.append(Link(stage["name"], stage["seconds"]))
    return chain
