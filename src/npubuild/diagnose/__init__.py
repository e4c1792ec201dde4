"""Checks the machine before a build, and explains a log after a failure."""
