"""Produces what a person reads: progress, the manifest and the HTML report."""
