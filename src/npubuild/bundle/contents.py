"""What goes into a bundle: the cache entries that the lock pins, and npubuild itself."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from npubuild.actions.pip import download_command
from npubuild.engine.artifacts import cache_entry
from npubuild.engine.assess import Assessor
from npubuild.engine.folders import files_under
from npubuild.errors import Problem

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


def entries_in_use(assessor: Assessor, toolchains: bool) -> set[Path]:
    cache, plan = assessor.context.workspace.cache, assessor.context.plan
    entries = set()
    for name, pin in assessor.lock.pins.items():
        kind = plan.steps[name].kind if name in plan.steps else ""
        if kind == "download":
            entries.add(cache / "downloads" / pin["sha256"])
        elif kind == "git":
            entries.update(cache / "git" / commit for commit in (pin["commit"], *pin["submodules"].values()))
        elif kind == "pip":
            entries.update(cache / "wheels" / wheel["sha256"] for wheel in pin["wheels"].values())
    for recipe in plan.recipes.values() if toolchains else ():
        if recipe.artifact and assessor.artifact_inputs(recipe.name):
            entries.add(cache_entry(assessor, recipe.name))
    return {entry for entry in entries if entry.exists()}


def named(prefix: str, root: Path, path: Path) -> Iterator[tuple[str, Path]]:
    """Members for a file or a folder under `root`."""
    for file in sorted(files_under(path)) if path.is_dir() else [path] * path.exists():
        if "__pycache__" not in file.parts:
            yield f"{prefix}/{file.relative_to(root)}", file


def npubuild_itself(bundled: Path, scratch: Path, arch: str, python: str, index: str) -> dict[str, Path]:
    """A checkout that ./run can start from, and its requirements as wheels for the target."""
    files = dict(member for name in _CHECKOUT for member in named("npubuild", bundled, bundled / name))
    if not (bundled / "src").exists():  # installed from a wheel
        package = Path(__file__).parents[1]
        own = named("npubuild/src", package.parent, package)
        files.update((name, path) for name, path in own if not path.is_relative_to(bundled))
    # A folder of wheels for the build need not hold npubuild's own.
    source = [f"--find-links={index}" if Path(index).is_dir() else f"--index-url={index}"] if index else []
    options = [
        "--quiet",
        "--only-binary=:all:",
        "--no-cache-dir",
        "--dest",
        str(scratch),
        "-r",
        str(bundled / "requirements.txt"),
    ]
    if subprocess.call([*download_command("", arch, python), *options, *source], stdout=sys.stdout):
        raise Problem(
            "pip could not fetch npubuild's own requirements", fix="Name an index that has them: pip_index=URL."
        )
    return files | dict(named("npubuild/wheels", scratch, scratch))
