"""Runs a Python script from beside the recipe, under npubuild's own interpreter."""

import os
import runpy
import sys

from npubuild.actions.job import Job


def perform(job: Job) -> None:
    sys.argv = job.spec
    sys.path.insert(0, os.path.dirname(job.spec[0]))
    runpy.run_path(job.spec[0], run_name="__main__")
