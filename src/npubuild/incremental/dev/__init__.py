"""Holds all in which a dev build differs from a default one. The other packages know only its `Policy`."""
