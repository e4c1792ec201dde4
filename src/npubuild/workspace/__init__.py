"""Finds and opens a workspace, and the ones nested in it."""
