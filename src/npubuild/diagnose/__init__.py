"""Failure rules, the version matrix, and the checks before a build."""
