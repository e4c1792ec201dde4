"""Probes any Linux machine without changing it, and wraps its package managers."""
