"""Brings what an earlier release has stored up to date, so that the rest of npubuild knows only today's formats."""

# These settings have another default now. A build that may not fetch anything new keeps the value that its lock has.
CHANGED_DEFAULTS = ("python_packages",)
