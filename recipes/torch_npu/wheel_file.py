"""Packs a wheel so that its bytes follow from its contents alone, less what the build's place and time left in them."""

import base64
import csv
import hashlib
import io
import re
import time
import zipfile
from collections.abc import Mapping
from pathlib import Path

from npubuild.api import replacing

_EARLIEST_ZIP_TIME = 315532800
# The path may be absolute or relative, and lead into the checkout or into torch's package.
_TEMPLATE_PATH = re.compile(
    rb"^(// @ ?generated (?:by \S+ )?from )\S*/((?:torchnpugen|codegen|torchgen)/)", re.MULTILINE
)
_ALIASES = re.compile(rb"(?:^torch_npu\.\w+ = torch\.ops\.\w+\.\w+\n)+", re.MULTILINE)


def without_member_times(archive: bytes) -> bytes:
    """As `ar D` would have written it."""
    data, position = bytearray(archive), 8
    while archive.startswith(b"!<arch>\n") and position + 60 <= len(data):
        if data[position : position + 2] != b"//":  # the table of long names has no time or owner
            data[position + 16 : position + 48] = b"0".ljust(12) + b"0".ljust(6) * 2 + b"644".ljust(8)
        size = int(data[position + 48 : position + 58])
        position += 60 + size + size % 2
    return bytes(data)


def normalised(name: str, content: bytes) -> bytes:
    if name.endswith(".h"):
        return _TEMPLATE_PATH.sub(rb"\1\2", content)
    if name.endswith(".a"):
        return without_member_times(content)
    if name.endswith("utils/custom_ops.py"):  # before Python 3.12, PYTHONHASHSEED does not fix this order
        return _ALIASES.sub(lambda run: b"".join(sorted(run[0].splitlines(keepends=True))), content)
    return content


def repack(source: Path, target: Path, epoch: int, replaced: Mapping[str, Path]) -> None:
    """`target` may be `source`. Members named in `replaced` come from those files."""
    stamp = time.gmtime(max(epoch, _EARLIEST_ZIP_TIME))[:6]
    with zipfile.ZipFile(source) as old, replacing(target) as draft, zipfile.ZipFile(draft, "w") as new:

        def add(name: str, content: bytes) -> None:
            info = zipfile.ZipInfo(name, stamp)
            info.external_attr = (0o100755 if content.startswith((b"\x7fELF", b"#!")) else 0o100644) << 16
            new.writestr(info, content, zipfile.ZIP_DEFLATED, compresslevel=3)

        names = sorted((n for n in old.namelist() if not n.endswith("/")), key=lambda n: (".dist-info/" in n, n))
        record = next(name for name in names if name.endswith(".dist-info/RECORD"))
        listing = io.StringIO()
        rows = csv.writer(listing, lineterminator="\n")
        for name in (name for name in names if name != record):
            content = replaced[name].read_bytes() if name in replaced else normalised(name, old.read(name))
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
            rows.writerow([name, f"sha256={digest}", len(content)])
            add(name, content)
        rows.writerow([record, "", ""])
        add(record, listing.getvalue().encode())
