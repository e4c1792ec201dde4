"""Carries out one run from its first check to its last line, and several runs from one command."""
