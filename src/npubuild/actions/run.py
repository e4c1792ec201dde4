"""Runs a command."""

import subprocess

from npubuild.actions.job import Job


def perform(job: Job) -> int:
    status = subprocess.call(job.spec)
    return 128 - status if status < 0 else status
