"""Keeps the cache's entries, among them the results of build commands."""
