"""Turns an installed wheel into a later build of it, by writing only the files that differ."""

import json
import os
import stat
import zipfile
from pathlib import Path

from common.wheel_record import RECORD, Row, parse_record, read_record, record_text, row_for

from npubuild.api import remove, write_atomically
from npubuild.core.contents import ContentIds


def update_install(site: Path, wheel: Path, sha256: str, memory_file: Path | None = None) -> int | None:
    """Returns the number of files written, or None if the install must be left to pip."""
    records = list(site.glob(f"{wheel.name.partition('-')[0]}-*{RECORD}"))
    if len(records) != 1:
        return None
    with zipfile.ZipFile(wheel) as archive:
        installed, wanted = parse_record(records[0].read_bytes()), read_record(archive)
        old_about = records[0].parent
        tops = {name.partition("/")[0] for name in wanted}
        about = next((top for top in tops if top.endswith(".dist-info")), "")
        # pip writes the console scripts, and moves what is in a .data folder.
        same_scripts = installed.get(f"{old_about.name}/entry_points.txt") == wanted.get(f"{about}/entry_points.txt")
        same_packages = tops - {about} == {name.partition("/")[0] for name in installed} - {old_about.name, ".."}
        if not about or not same_scripts or not same_packages:
            return None
        records[0].unlink()  # so that after a kill, pip starts again
        old_about.rename(site / about)
        for package in tops - {about}:
            _remove_others(site, package, wanted)
        # A file that someone has edited since it was installed is put right too.
        on_disk = ContentIds(site, memory_file, _digest_of)
        stale = [name for name, row in wanted.items() if installed.get(name) != row or on_disk.of(name) != row.digest]
        on_disk.remember()
        for name in stale:
            write_atomically(site / name, archive.read(name), archive.getinfo(name).external_attr >> 16 & 0o755 | 0o644)
            remove_bytecode(site / name)
    scripts = {name: row for name, row in installed.items() if name.startswith("../")}
    _write_record(site, about, wanted | scripts, wheel, sha256)
    return len(stale)


def _digest_of(path: str, info: os.stat_result) -> str:
    return row_for(Path(path).read_bytes()).digest if stat.S_ISREG(info.st_mode) else ""


def _remove_others(site: Path, package: str, wanted: dict[str, Row]) -> None:
    for parent, _, names in os.walk(site / package, topdown=False):
        if os.path.basename(parent) == "__pycache__":
            continue
        folder = os.path.relpath(parent, site)
        for name in names:
            if f"{folder}/{name}" not in wanted:
                os.unlink(f"{parent}/{name}")
                remove_bytecode(Path(parent, name))
        if set(os.listdir(parent)) <= {"__pycache__"}:  # Python would import it as an empty package
            remove(Path(parent))


def remove_bytecode(path: Path) -> None:
    """Python would keep it after an edit that leaves the size and the second the same."""
    if path.suffix == ".py":
        for compiled in path.parent.glob(f"__pycache__/{path.stem}.*.pyc"):
            compiled.unlink()


def _write_record(site: Path, about: str, rows: dict[str, Row], wheel: Path, sha256: str) -> None:
    origin = {"archive_info": {"hash": f"sha256={sha256}", "hashes": {"sha256": sha256}}, "url": wheel.as_uri()}
    write_atomically(site / about / "direct_url.json", json.dumps(origin))
    for path in list((site / about).rglob("*")):
        name = str(path.relative_to(site))
        if path.name in ("INSTALLER", "REQUESTED", "direct_url.json"):
            rows[name] = row_for(path.read_bytes())
        elif name not in rows and path.is_file():
            path.unlink()
    write_atomically(site / about / "RECORD", record_text(rows, f"{about}/RECORD"))
