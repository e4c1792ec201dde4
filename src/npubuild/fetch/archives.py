"""Unpacks tar archives, which cannot write outside their folder."""

import gzip
import importlib
import os
import shutil
import tarfile
import zlib
from contextlib import suppress
from pathlib import Path

from npubuild.core import Problem, msg


def extract(archive: Path, into: Path) -> None:
    """tarfile's own filters are missing from early Python 3.10 and 3.11, and have had holes since.

    Symbolic links are made last, so no file can be written through one. `into` must be new or empty.
    """
    into.mkdir(parents=True, exist_ok=True)
    root = os.path.realpath(into)
    links = {}
    try:
        with tarfile.open(archive) as tar:
            for member in tar:
                path = _inside(root, os.path.normpath(os.path.join(root, member.name)), member.name)
                if member.issym():
                    links[path] = member.linkname
                else:
                    _extract_member(tar, member, path, root)
    except _errors_of_damage() as error:
        _require_decompressor(archive)
        fix = msg("Use .tar, .gz, .bz2 or .xz.")
        raise Problem(msg("not a whole tar archive: {0}", error), where=archive, fix=fix) from None
    for path, target in links.items():
        if os.path.lexists(path):
            fix = msg("Do not trust this archive.")
            raise Problem(msg("the archive has both a file and a link at {0}", path), fix=fix)
        os.makedirs(_inside(root, os.path.realpath(os.path.dirname(path)), path), exist_ok=True)
        os.symlink(target, path)
    for path in links:  # only now, since a link can lead outside through a later one
        _inside(root, os.path.realpath(path), path)


def _errors_of_damage() -> tuple[type[Exception], ...]:
    errors = (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile)
    with suppress(ImportError):
        import lzma

        return (*errors, lzma.LZMAError)
    return errors


def _require_decompressor(archive: Path) -> None:
    """A Python that was compiled by hand often lacks these."""
    with open(archive, "rb") as file:
        start = file.read(5)
    for magic, module in ((b"\xfd7zXZ", "lzma"), (b"BZh", "bz2")):
        try:
            if start.startswith(magic):
                importlib.import_module(module)
        except ImportError:
            fix = msg("Use a .tar.gz, or run npubuild with another Python.")
            raise Problem(msg("this Python was built without {0}", module), where=archive, fix=fix) from None


def _inside(root: str, path: str, name: str) -> str:
    if path != root and not path.startswith(root + "/"):
        raise Problem(msg("the archive's '{0}' leads outside its folder", name), fix=msg("Do not trust this archive."))
    return path


def _extract_member(tar: tarfile.TarFile, member: tarfile.TarInfo, path: str, root: str) -> None:
    if not os.path.isdir(folder := path if member.isdir() else os.path.dirname(path)):
        os.makedirs(folder)
    if member.islnk():
        os.link(_inside(root, os.path.normpath(os.path.join(root, member.linkname)), member.name), path)
    elif member.isfile() and (content := tar.extractfile(member)):
        with open(path, "wb") as file:
            shutil.copyfileobj(content, file)
        os.chmod(path, 0o755 if member.mode & 0o100 else 0o644)
        os.utime(path, (member.mtime, member.mtime))  # or make would regenerate configure scripts and parsers
    elif not member.isdir():
        fix = msg("Do not trust this archive.")
        raise Problem(msg("the archive's '{0}' is a device or a pipe", member.name), fix=fix)
