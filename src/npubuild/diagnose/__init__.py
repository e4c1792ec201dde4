"""Failure rules, the first error of a log, and the checks before a build."""
