"""Commands, and the one place where an error becomes text."""
