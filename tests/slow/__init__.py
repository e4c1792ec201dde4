"""The slow lane: `pytest --slow`. It needs Debian 12, root and micromamba."""
