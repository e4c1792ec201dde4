"""One module per command: it calls `session`, and prints. `main` is the one place where an error becomes text."""

import gc

gc.set_threshold(50_000)  # start-up makes many objects and no garbage
