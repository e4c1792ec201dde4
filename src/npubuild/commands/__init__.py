"""One module for a command or a few related ones: arguments, work and output. `main` turns an error into text."""

import gc

gc.set_threshold(50_000)  # start-up makes many objects and no garbage
