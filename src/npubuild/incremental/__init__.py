"""Runs a project's own build script, and reuses what has not changed. docs/incremental-build.md explains how."""

# These are in the cache keys of commands and of objects. Raise one when entries made by older code may be wrong.
COMMAND_CACHE_VERSION, OBJECT_CACHE_VERSION = 2, 1
# This one is only in the keys of objects with debug data, so raising it costs a default build few compiles.
DEBUG_OBJECT_CACHE_VERSION = 1
