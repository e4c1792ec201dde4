"""Fits the number of jobs to the limit of open files."""

import resource

# Some programs close every possible descriptor when they start, so a larger limit would only slow those down.
_ENOUGH = 1 << 16
# A compile has a socket, pipes and a selector, and its files are hashed meanwhile.
_PER_JOB, _RESERVED = 12, 48


def raise_open_file_limit() -> None:
    """Raise the soft limit of this process and its children, as far as the hard limit allows."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _ENOUGH)), hard))


def jobs_within_open_file_limit(jobs: int) -> int:
    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return max(1, min(jobs, (soft - _RESERVED) // _PER_JOB))
