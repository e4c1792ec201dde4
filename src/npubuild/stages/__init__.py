"""Watching what a command reads and writes, and reusing its result while all of that is unchanged."""

# It is in the key of every shared entry. Raise it when entries of an earlier logic must not be trusted.
LOGIC = 1
