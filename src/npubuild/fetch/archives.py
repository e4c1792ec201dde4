"""Unpacks tar archives, which cannot write outside their folder."""

import gzip
import importlib
import os
import sys
import zlib
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from npubuild.core import Problem, msg

if TYPE_CHECKING or sys.version_info >= (3, 11, 4):
    import tarfile
else:  # older ones have no extraction filters
    from backports import tarfile


def extract(archive: Path, into: Path) -> None:
    """Unpack an archive into a folder that is new or empty."""
    into.mkdir(parents=True, exist_ok=True)
    distrust = msg("Do not trust this archive.")
    try:
        with tarfile.open(archive) as tar:
            tar.extractall(into, filter="data")
            members = tar.getmembers()
    except tarfile.FilterError as error:
        raise Problem(msg("the archive is not safe to unpack: {0}", error), where=archive, fix=distrust) from None
    except _errors_of_damage() as error:
        _require_decompressor(archive)
        fix = msg("Use .tar, .gz, .bz2 or .xz.")
        raise Problem(msg("not a whole tar archive: {0}", error), where=archive, fix=fix) from None
    # The filter only strips a leading slash, and lets a link lead outside through a later link.
    for member in members:
        if (member.issym() or os.path.isabs(member.name)) and not (into / member.name).resolve().is_relative_to(
            into.resolve()
        ):
            raise Problem(msg("the archive's '{0}' leads outside its folder", member.name), fix=distrust)


def _errors_of_damage() -> tuple[type[Exception], ...]:
    errors = (tarfile.TarError, KeyError, EOFError, zlib.error, gzip.BadGzipFile)
    with suppress(ImportError):
        import lzma

        return (*errors, lzma.LZMAError)
    return errors


def _require_decompressor(archive: Path) -> None:
    """Check that Python can decompress an archive. One that was compiled by hand often cannot."""
    with open(archive, "rb") as file:
        start = file.read(5)
    for magic, module in ((b"\xfd7zXZ", "lzma"), (b"BZh", "bz2")):
        try:
            if start.startswith(magic):
                importlib.import_module(module)
        except ImportError:
            fix = msg("Use a .tar.gz, or run npubuild with another Python.")
            raise Problem(msg("this Python was built without {0}", module), where=archive, fix=fix) from None
