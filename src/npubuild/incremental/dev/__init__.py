"""Holds the policies of the default build and the dev build, with all that only dev needs."""
