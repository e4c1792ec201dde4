"""Finds objects and libraries that were only partly written. make would take them for finished ones."""

import re
import struct
from collections.abc import Iterable
from pathlib import Path

_BINARY_NAME = re.compile(r"[^.]+|.*\.(o|a|so(\.\d+)*)")


def remove_binaries(files: Iterable[Path], since_ns: int) -> list[Path]:
    """Delete the binaries that were written since `since_ns`, and return them."""
    removed = []
    for path in files:
        is_candidate = _BINARY_NAME.fullmatch(path.name) and path.is_file() and not path.is_symlink()
        if is_candidate and path.stat().st_mtime_ns >= since_ns and _is_half_written(path):
            path.unlink()
            removed.append(path)
    return removed


def _is_half_written(path: Path) -> bool:
    size = path.stat().st_size
    with open(path, "rb") as file:
        head = file.read(64)
        if head.startswith(b"!<arch>\n"):
            position = 8
            while position < size:
                file.seek(position + 48)
                length = file.read(10).strip()
                if not length.isdigit():
                    return True
                position += 60 + int(length) + int(length) % 2
            return position > size + 1
    if head.startswith(b"\x7fELF\x02\x01"):
        if len(head) < 64:
            return True
        table, entry, count = struct.unpack_from("<Q10xHH", head, 40)
        return bool(table + entry * count > size)
    # The assembler and the linker write the header last. An empty file with no suffix is a stamp.
    return head.startswith(b"\0" * 16) or (not head and bool(path.suffix))
