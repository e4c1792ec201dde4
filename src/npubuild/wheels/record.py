"""Reads and writes a wheel's RECORD, which has the hash and the size of each file."""

import base64
import csv
import hashlib
import io
import os
import zipfile
from collections.abc import Mapping
from typing import NamedTuple

RECORD = ".dist-info/RECORD"


class RecordRow(NamedTuple):
    digest: str
    size: str


def row_for(content: bytes) -> RecordRow:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return RecordRow(f"sha256={digest}", str(len(content)))


def parse_record(text: bytes) -> dict[str, RecordRow]:
    """Return the rows that have a hash. RECORD's own row has none."""
    rows = csv.reader(text.decode(errors="replace").splitlines())
    return {row[0]: RecordRow(*row[1:]) for row in rows if len(row) == 3 and row[1]}


def parse_record_names(text: bytes) -> list[str]:
    return [row[0] for row in csv.reader(os.fsdecode(text).splitlines()) if row]


def read_record(wheel: zipfile.ZipFile) -> dict[str, RecordRow]:
    names = [name for name in wheel.namelist() if name.endswith(RECORD) and name.count("/") == 1]
    return parse_record(wheel.read(names[0])) if names else {}


def record_text(rows: Mapping[str, RecordRow], own_name: str) -> bytes:
    listing = io.StringIO()
    writer = csv.writer(listing, lineterminator="\n")
    writer.writerows([name, *row] for name, row in rows.items())
    writer.writerow([own_name, "", ""])
    return listing.getvalue().encode()
