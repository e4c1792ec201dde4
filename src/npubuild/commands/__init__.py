"""Holds one module for each command or group of commands. `main` turns an error into text."""

import gc

gc.set_threshold(50_000)  # start-up makes many objects and no garbage
