"""Snapshots of a checkout, patches, build trees, and whose file is whose."""
