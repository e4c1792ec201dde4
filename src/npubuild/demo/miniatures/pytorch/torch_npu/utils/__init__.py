"""Helpers, generated and not."""
