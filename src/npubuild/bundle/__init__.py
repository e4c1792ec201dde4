"""Packs all that a build fetches into one archive."""
