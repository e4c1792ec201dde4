"""Chooses a bundle's contents, writes it, and opens it into a workspace and its cache."""

import io
import json
import os
import subprocess
import sys
import tarfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypedDict

from npubuild.bundle import verify
from npubuild.cache.entries import discard, using
from npubuild.core import Problem, msg, store
from npubuild.core.files import empty_folder, files_under, fingerprint, remove, replacing, sha256_of
from npubuild.core.layout import Workspace
from npubuild.host.pip import download_command, use_index
from npubuild.trees.ownership import set_aside


class _Opened(TypedDict):
    path: str
    identity: str
    entries: list[str]


def write_bundle(target: Path, files: Mapping[str, Path], about: Mapping[str, object]) -> None:
    listing = {"format": verify.FORMAT, **about, "files": {name: sha256_of(path) for name, path in files.items()}}
    text = json.dumps({**listing, "seal": verify.seal(listing)}, indent=1).encode()
    with replacing(target) as draft, tarfile.open(draft, "w") as tar:
        member = tarfile.TarInfo(verify.LISTING)
        member.size = len(text)
        tar.addfile(member, io.BytesIO(text))
        for name, path in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = path.stat().st_size, 0o755 if path.stat().st_mode & 0o100 else 0o644
            with open(path, "rb") as content:
                tar.addfile(member, content)


def open_bundle(path: Path, workspace: Workspace, arch: str) -> list[str]:
    """Open a bundle, and return notes for the user. Skip the one that was opened last, so the lock may move on."""
    note, identity = workspace.state / "bundle.json", fingerprint(path)
    opened = store.load_as(note, _Opened)
    is_the_same = opened and opened["path"] == str(path) and identity in (opened["identity"], "absent")
    if opened and is_the_same and all((workspace.cache / entry).exists() for entry in opened["entries"]):
        return []
    try:
        listing = verify.verify(str(path))
    except verify.BadBundle as fault:
        fix = msg("Copy it again, or make a new one with `{program} bundle`.")
        raise Problem(str(fault), where=path, fix=fix) from None
    if listing["arch"] != arch:
        fix = msg("Make one with --arch={0}.", arch)
        raise Problem(msg("it is for {0}, not {1}", listing["arch"], arch), where=path, fix=fix)
    draft = empty_folder(workspace.cache / f".bundle-{listing['seal'][:16]}-{workspace.root.name}")
    verify.copy_out(str(path), ("cache/", "workspace/"), lambda name: str(draft / name))
    entries = [str(entry.relative_to(draft / "cache")) for entry in draft.glob("cache/*/*")]
    for entry in entries:
        with using(workspace.cache / entry):
            discard(workspace.cache / entry)
            (draft / "cache" / entry).rename(workspace.cache / entry)
    notes = _place_files(draft / "workspace", workspace)
    remove(draft)
    store.save(note, _Opened(path=str(path), identity=identity, entries=entries))
    return notes


def _place_files(folder: Path, workspace: Workspace) -> list[str]:
    notes = []
    for file in filter(Path.is_file, folder.rglob("*")):
        name = str(file.relative_to(folder))
        if fingerprint(workspace.root / name) not in ("absent", fingerprint(file)):
            news = msg(
                "the bundle has another {0}; yours is in {1}", name, set_aside(workspace.work, workspace.root, [name])
            )
            notes.append(news)
        with replacing(workspace.root / name) as copy:
            copy.write_bytes(file.read_bytes())
    return notes


_CHECKOUT = (
    "run",
    "dodo.py",
    "doit.cfg",
    "pyproject.toml",
    "requirements.txt",
    "README.md",
    "src",
    "recipes",
    "patches",
)


def members(prefix: str, root: Path, paths: Iterable[Path]) -> dict[str, Path]:
    """Name files and folders under `root` as members of a bundle."""
    files: list[Path] = []
    for path in paths:
        if path.is_dir():
            files += sorted(files_under(path))
        elif path.exists():
            files.append(path)
    return {f"{prefix}/{file.relative_to(root)}": file for file in files if "__pycache__" not in file.parts}


def npubuild_members(bundled: Path, scratch: Path, arch: str, python: str, index: str) -> dict[str, Path]:
    """Collect npubuild's own files for ./run, and its requirements as wheels for the target machine."""
    files = members("npubuild", bundled, (bundled / name for name in _CHECKOUT))
    if not (bundled / "src").exists():  # installed from a wheel
        package = Path(__file__).parents[1]
        own = members("npubuild/src", package.parent, [package])
        files.update((name, path) for name, path in own.items() if not path.is_relative_to(bundled))
    wheels = scratch / "wheels"
    env = os.environ | {"TMPDIR": str(scratch)}
    command = [*download_command("", arch, python), "--quiet", "--only-binary=:all:", "--no-cache-dir"]
    command += ["--dest", str(wheels), "-r", str(bundled / "requirements.txt")]
    if index and Path(index).is_dir():
        command.append(f"--find-links={index}")  # a folder of wheels for the build need not hold npubuild's own
    elif index:
        command += use_index(env, index)
    if subprocess.call(command, stdout=sys.stdout, env=env):
        fix = msg("Name an index that has them: pip_index=URL.")
        raise Problem(msg("pip could not fetch npubuild's own requirements"), fix=fix)
    return files | members("npubuild/wheels", wheels, [wheels])
