"""work/set-aside/: where a file goes that is in the way, and that npubuild cannot prove to be its own."""

import os
import shutil
import time
from collections.abc import Iterable
from pathlib import Path


def set_aside(work: Path, root: Path, names: Iterable[str]) -> Path:
    """Moves files out of `root` into a new folder, which it returns. Nothing is ever overwritten there."""
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{root.name}"
    shelf = work / "set-aside" / stem
    count = 1
    while shelf.exists():
        count += 1
        shelf = shelf.with_name(f"{stem}-{count}")
    for name in names:
        if os.path.lexists(root / name):
            (shelf / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(root / name, shelf / name)
    return shelf
