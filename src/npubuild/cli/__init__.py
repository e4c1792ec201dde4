"""One module per command: it calls `session`, and prints. `main` is the one place where an error becomes text."""
