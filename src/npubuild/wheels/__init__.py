"""Packs a wheel reproducibly, and updates an installed one."""
