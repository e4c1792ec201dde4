"""Estimates a step's time on more CPUs, by replaying its own timings."""

import heapq


def seconds_on(cpus, stages):
    """If memory is no limit, and each part takes as long as it did here."""
    return sum(_side_by_side(stage["parts"].values(), cpus) or stage["seconds"] for stage in stages)


def _side_by_side(parts, cpus):
    """The slowest start first, each on the CPU that is free soonest."""
    busy_until = [0.0] * cpus
    for seconds in sorted(parts, reverse=True):
        heapq.heapreplace(busy_until, busy_until[0] + seconds)
    return max(busy_until)
