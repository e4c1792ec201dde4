"""Unpacks tar archives, which cannot write outside their folder."""

import lzma
import os
import shutil
import tarfile
import zlib
from pathlib import Path

from npubuild.errors import Problem


def extract(archive: Path, into: Path) -> None:
    """tarfile's own filters are missing from early Python 3.10 and 3.11, and have had holes since."""
    into.mkdir(parents=True, exist_ok=True)
    root = os.path.realpath(into)
    try:
        with tarfile.open(archive) as tar:
            for member in tar:
                _extract_member(tar, member, root)
        # A link can come to point outside through a link that was made after it.
        for parent, folders, files in os.walk(root):
            for name in folders + files:
                if os.path.islink(path := os.path.join(parent, name)):
                    _inside(root, path, name)
    except (tarfile.TarError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise Problem(f"not a whole tar archive: {error}", where=archive, fix="Use .tar, .gz, .bz2 or .xz.") from None


def _inside(root: str, path: str, name: str) -> str:
    real = os.path.realpath(path)
    if os.path.commonpath([root, real]) != root:
        raise Problem(f"the archive's '{name}' leads outside its folder", fix="Do not trust this archive.")
    return real


def _extract_member(tar: tarfile.TarFile, member: tarfile.TarInfo, root: str) -> None:
    path = _inside(root, os.path.join(root, member.name), member.name)
    os.makedirs(path if member.isdir() else os.path.dirname(path), exist_ok=True)
    if member.issym():
        _inside(root, os.path.join(os.path.dirname(path), member.linkname), member.name)
        os.symlink(member.linkname, path)
    elif member.islnk():
        os.link(_inside(root, os.path.join(root, member.linkname), member.name), path)
    elif member.isfile() and (content := tar.extractfile(member)):
        with open(path, "wb") as file:
            shutil.copyfileobj(content, file)
        os.chmod(path, 0o755 if member.mode & 0o100 else 0o644)
        os.utime(path, (member.mtime, member.mtime))  # or make would regenerate configure scripts and parsers
    elif not member.isdir():
        raise Problem(f"the archive's '{member.name}' is a device or a pipe", fix="Do not trust this archive.")
