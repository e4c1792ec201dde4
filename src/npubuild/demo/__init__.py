"""Provides miniature stand-ins for all that a real build needs, with the traps of the real ones."""
