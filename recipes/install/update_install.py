"""Turns an installed wheel into a later build of it, by writing only the files that differ."""

import json
import os
import zipfile
from pathlib import Path

from common.wheel_record import RECORD, Row, parse_record, read_record, record_text, row_for

from npubuild.api import remove, write_atomically


def update_install(site: Path, wheel: Path, sha256: str) -> int | None:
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
        installed_at = records[0].stat().st_mtime_ns
        records[0].unlink()  # so that after a kill, pip starts again
        old_about.rename(site / about)
        for package in tops - {about}:
            _remove_others(site, package, wanted)
        stale = [name for name in wanted if not _is_as_wanted(site, name, installed, wanted[name], installed_at)]
        for name in stale:
            write_atomically(site / name, archive.read(name), archive.getinfo(name).external_attr >> 16 & 0o755 | 0o644)
            _remove_bytecode(site / name)
    scripts = {name: row for name, row in installed.items() if name.startswith("../")}
    _write_record(site, about, wanted | scripts, wheel, sha256)
    return len(stale)


def _is_as_wanted(site: Path, name: str, installed: dict[str, Row], row: Row, installed_at: int) -> bool:
    """A file that someone has edited since it was installed is put right too."""
    try:
        info = os.stat(f"{site}/{name}")
    except OSError:
        return False
    return installed.get(name) == row and str(info.st_size) == row.size and info.st_ctime_ns <= installed_at


def _remove_others(site: Path, package: str, wanted: dict[str, Row]) -> None:
    for parent, _, names in os.walk(site / package, topdown=False):
        if os.path.basename(parent) == "__pycache__":
            continue
        folder = os.path.relpath(parent, site)
        for name in names:
            if f"{folder}/{name}" not in wanted:
                os.unlink(f"{parent}/{name}")
                _remove_bytecode(Path(parent, name))
        if set(os.listdir(parent)) <= {"__pycache__"}:  # Python would import it as an empty package
            remove(Path(parent))


def _remove_bytecode(path: Path) -> None:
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
