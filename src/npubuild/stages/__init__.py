"""Watching what a command reads and writes, and reusing its result while all of that is unchanged."""

# These are in the keys of cached commands and of objects. Raise one when entries of an earlier logic may be wrong.
LOGIC, OBJECT_LOGIC = 2, 1
