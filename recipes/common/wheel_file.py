"""Packs a wheel so that its bytes follow from its contents alone, less what the build's place and time left in them."""

import copy
import os
import re
import struct
import time
import zipfile
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

from common.wheel_record import RECORD, read_record, record_text, row_for
from npubuild.api import replacing

_Stamp = tuple[int, int, int, int, int, int]
_EARLIEST_ZIP_TIME = 315532800
# The path may be absolute or relative, and lead into the checkout or into torch's package.
_TEMPLATE_PATH = re.compile(
    rb"^(// @ ?generated (?:by \S+ )?from )\S*/((?:torchnpugen|codegen|torchgen)/)", re.MULTILINE
)
_ALIASES = re.compile(rb"(?:^torch_npu\.\w+ = torch\.ops\.\w+\.\w+\n)+", re.MULTILINE)


def installs_here(name: str) -> bool:
    """Whether pip takes a wheel of this name on this system, for the Python that it is for."""
    from packaging.tags import platform_tags

    return not set(name.removesuffix(".whl").rpartition("-")[2].split(".")).isdisjoint(platform_tags())


def without_member_times(archive: bytes) -> bytes:
    """As `ar D` would have written it."""
    data, position = bytearray(archive), 8
    while archive.startswith(b"!<arch>\n") and position + 60 <= len(data):
        if data[position : position + 2] != b"//":  # the table of long names has no time or owner
            data[position + 16 : position + 48] = b"0".ljust(12) + b"0".ljust(6) * 2 + b"644".ljust(8)
        size = int(data[position + 48 : position + 58])
        position += 60 + size + size % 2
    return bytes(data)


def without_template_paths(name: str, content: bytes) -> bytes:
    if name.endswith((".h", ".cpp")):
        return _TEMPLATE_PATH.sub(rb"\1\2", content)
    return content


def normalised(name: str, content: bytes) -> bytes:
    if name.endswith(".h"):
        return without_template_paths(name, content)
    if name.endswith(".a"):
        return without_member_times(content)
    if name.endswith("utils/custom_ops.py"):  # before Python 3.12, PYTHONHASHSEED does not fix this order
        return _ALIASES.sub(lambda run: b"".join(sorted(run[0].splitlines(keepends=True))), content)
    return content


def repack(
    source: Path, folder: Path, epoch: int, earlier: Path | None = None, label: str = "", quickly: bool = False
) -> Path:
    """Packs upstream's wheel anew into `folder`, with `label` added to its version.

    What the `earlier` wheel of npubuild's own holds too is not compressed again. `quickly` compresses no library.
    """
    with zipfile.ZipFile(source) as archive:
        names = [name for name in archive.namelist() if not name.endswith(("/", RECORD))]
        members = {name: normalised(name, archive.read(name)) for name in names}
    name = source.name
    if label:
        name, members = _labelled(name, members, label)
    _write(folder / name, epoch, members, earlier, (), quickly)
    return folder / name


def update(wheel: Path, epoch: int, changes: Mapping[str, bytes | None], quickly: bool = False) -> None:
    """Gives the bytes that `repack` would. None deletes a member."""
    with zipfile.ZipFile(wheel) as archive:
        untouched = [name for name in archive.namelist() if name not in changes and not name.endswith(RECORD)]
    members = {name: normalised(name, content) for name, content in changes.items() if content is not None}
    _write(wheel, epoch, members, wheel, untouched, quickly)


def with_commit(wheel: Path, epoch: int, changes: Mapping[str, bytes], old: str, new: str) -> Path:
    """A copy with the changes, whose version names another commit. Its libraries are not compressed."""

    def renamed(text: bytes) -> bytes:
        return text.replace(old.encode(), new.encode()).replace(f"git{old[:7]}".encode(), f"git{new[:7]}".encode())

    members = {name: normalised(name, content) for name, content in changes.items()}
    untouched = []
    with zipfile.ZipFile(wheel) as archive:
        for name in (name for name in archive.namelist() if name not in changes and not name.endswith(RECORD)):
            if ".dist-info/" in name or name == "torch_npu/version.py":
                members[renamed(name.encode()).decode()] = renamed(archive.read(name))
            else:
                untouched.append(name)
    target = wheel.with_name(renamed(wheel.name.encode()).decode())
    _write(target, epoch, members, wheel, untouched, quickly=True)
    return target


def _labelled(file_name: str, members: Mapping[str, bytes], label: str) -> tuple[str, dict[str, bytes]]:
    old = file_name.split("-")[1]
    new = f"{old}.{label}" if "+" in old else f"{old}+{label}"
    found = {}
    for name, content in members.items():
        if name.endswith(".dist-info/METADATA"):
            content = re.sub(rb"(?m)^Version: \S+", f"Version: {new}".encode(), content, count=1)
        elif name == "torch_npu/version.py":
            content = re.sub(rb"(?m)^__version__ = .*", f"__version__ = {new!r}".encode(), content, count=1)
        found[name.replace(f"-{old}.dist-info/", f"-{new}.dist-info/")] = content
    return file_name.replace(f"-{old}-", f"-{new}-"), found


def write_archive(target: Path, epoch: int, members: Mapping[str, bytes]) -> None:
    """A plain zip file, packed as a wheel is."""
    with replacing(target) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name in sorted(members):
            _compress(archive, name, members[name], _stamp_of(epoch))


def _stamp_of(epoch: int) -> _Stamp:
    return time.gmtime(max(epoch, _EARLIEST_ZIP_TIME))[:6]


def _write(
    target: Path, epoch: int, members: Mapping[str, bytes], earlier: Path | None, keep: Iterable[str], quickly: bool
) -> None:
    """`keep` are more members, as they are in the `earlier` wheel."""
    stamp = _stamp_of(epoch)
    names = sorted([*members, *keep], key=lambda name: (".dist-info/" in name, name))
    record = next(name for name in names if name.endswith(".dist-info/METADATA")).partition(".dist-info/")[0] + RECORD
    with ExitStack() as stack:
        old = stack.enter_context(zipfile.ZipFile(earlier)) if earlier else None
        new = stack.enter_context(zipfile.ZipFile(stack.enter_context(replacing(target)), "w"))
        old_rows = read_record(old) if old else {}
        rows = {}
        for name in names:
            rows[name] = row_for(members[name]) if name in members else old_rows[name]
            is_in_old = old is not None and old_rows.get(name) == rows[name]
            # What was packed quickly must not get into a wheel whose bytes count.
            if old and is_in_old and (quickly or name not in members or old.getinfo(name).compress_type):
                _copy_compressed(old, new, name, stamp)
            elif quickly and name.endswith(".so"):
                _compress(new, name, members[name], stamp, zipfile.ZIP_STORED)
            else:
                _compress(new, name, members[name], stamp)
        _compress(new, record, record_text(rows, record), stamp)


def _compress(
    archive: zipfile.ZipFile, name: str, content: bytes, stamp: _Stamp, method: int = zipfile.ZIP_DEFLATED
) -> None:
    info = zipfile.ZipInfo(name, stamp)
    info.external_attr = (0o100755 if content.startswith((b"\x7fELF", b"#!")) else 0o100644) << 16
    archive.writestr(info, content, method, compresslevel=3)


def _copy_compressed(old: zipfile.ZipFile, new: zipfile.ZipFile, name: str, stamp: _Stamp) -> None:
    """zipfile has no call for this, so it is done through its file."""
    assert old.fp
    assert new.fp
    info = copy.copy(old.getinfo(name))
    old.fp.seek(info.header_offset)
    name_bytes, extra_bytes = struct.unpack("<26xHH", old.fp.read(30))
    old.fp.seek(name_bytes + extra_bytes, os.SEEK_CUR)
    info.date_time, info.header_offset = stamp, new.fp.tell()
    new.fp.write(info.FileHeader())
    new.fp.write(old.fp.read(info.compress_size))
    new.filelist.append(info)
    new.start_dir = new.fp.tell()
