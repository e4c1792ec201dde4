"""Runs a project's own build script, and reuses what has not changed. docs/incremental-build.md explains how."""

# These are in the cache keys of commands and of objects. Raise one when entries made by older code may be wrong.
COMMAND_CACHE_VERSION, OBJECT_CACHE_VERSION = 2, 1
