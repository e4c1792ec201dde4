"""Reads a bundle, and refuses one that is cut or altered.

A bundle is a plain tar: `bundle.json`, which lists every other member with its sha256, then those members. This file
uses the standard library alone, since ./run calls it before anything is installed: verify.py BUNDLE WHEELS_FOLDER.
"""

import hashlib
import json
import os
import shutil
import sys
import tarfile
from collections.abc import Callable, Mapping
from typing import IO, TypedDict

FORMAT = 1
LISTING = "bundle.json"


class BundleListing(TypedDict):
    format: int
    arch: str
    python: str
    left_out: list[str]
    # The sha256 of each member, and that of all the rest of this listing.
    files: dict[str, str]
    seal: str


class BadBundle(Exception):
    pass


def seal(listing: Mapping[str, object]) -> str:
    return hashlib.sha256(json.dumps({**listing, "seal": ""}, sort_keys=True).encode()).hexdigest()


def _content(tar: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes]:
    file = tar.extractfile(member) if member.isfile() else None
    if file is None or member.name.startswith("/") or ".." in member.name.split("/"):
        raise BadBundle(f"'{member.name}' is not a plain file inside it")
    return file


def verify(path: str) -> BundleListing:
    """Verify a bundle's hashes, and return its listing."""
    current = LISTING
    try:
        with tarfile.open(path, "r:") as tar:
            first = tar.next()
            if not first or first.name != LISTING or first.size > 1 << 26:
                raise BadBundle("it is not a bundle")
            listing: BundleListing = json.load(_content(tar, first))
            if listing["format"] > FORMAT:
                raise BadBundle(
                    f"it has format {listing['format']}, and this npubuild reads up to {FORMAT}; upgrade npubuild"
                )
            if listing["seal"] != seal(listing):
                raise BadBundle(f"its {LISTING} has been altered")
            unseen = dict(listing["files"])
            while member := tar.next():
                current, digest, file = member.name, hashlib.sha256(), _content(tar, member)
                while chunk := file.read(1 << 20):
                    digest.update(chunk)
                if digest.hexdigest() != unseen.pop(member.name, None):
                    raise BadBundle(f"its {member.name} has been altered")
    except (tarfile.TarError, ValueError, KeyError, TypeError):
        raise BadBundle(f"it is cut short or damaged at {current}") from None
    if unseen:
        raise BadBundle(f"it is cut short: {next(iter(unseen))} is missing")
    return listing


def copy_out(path: str, folders: tuple[str, ...], place: Callable[[str], str]) -> None:
    """Write each member in these folders of a verified bundle to `place(name)`."""
    with tarfile.open(path, "r:") as tar:
        for member in tar:
            if member.name.startswith(folders):
                target = place(member.name)
                os.makedirs(os.path.dirname(target), exist_ok=True)
                with open(target, "wb") as file:
                    shutil.copyfileobj(_content(tar, member), file)


if __name__ == "__main__":
    bundle, folder = sys.argv[1:]
    try:
        verify(bundle)
    except (BadBundle, OSError) as error:
        sys.exit(f"error: {bundle}: {error}\nCopy it again, or make a new one with `npubuild bundle`.")
    copy_out(bundle, ("npubuild/wheels/",), lambda name: os.path.join(folder, os.path.basename(name)))
