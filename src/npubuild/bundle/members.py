"""What goes into a bundle: the cache entries that the lock pins, and npubuild itself."""

import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from npubuild.core.errors import Problem
from npubuild.core.messages import msg
from npubuild.engine.assess import Assessor
from npubuild.engine.work_folders import files_under
from npubuild.host.pip import download_command
from npubuild.kinds import kind_named
from npubuild.kinds.base_fetching import FetchingKind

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


def pinned_entries(assessor: Assessor) -> set[Path]:
    """The cache entries that the lock pins."""
    names = []
    for name, pin in assessor.lock.pins.items():
        step = assessor.plan.steps.get(name)
        if step and isinstance(kind := kind_named(step.kind), FetchingKind):
            names += kind.cache_entries(pin)
    return set(filter(Path.exists, (assessor.workspace.cache / name for name in names)))


def artifact_entries(assessor: Assessor) -> set[Path]:
    """The cached toolchains that fit this workspace."""
    entries = []
    for recipe in assessor.plan.recipes.values():
        if recipe.artifact:
            entries += assessor.artifact_entries(recipe.name)
    return set(filter(Path.exists, entries))


def members(prefix: str, root: Path, paths: Iterable[Path]) -> dict[str, Path]:
    """Files and folders under `root`, as members of a bundle."""
    files: list[Path] = []
    for path in paths:
        if path.is_dir():
            files += sorted(files_under(path))
        elif path.exists():
            files.append(path)
    return {f"{prefix}/{file.relative_to(root)}": file for file in files if "__pycache__" not in file.parts}


def npubuild_itself(bundled: Path, scratch: Path, arch: str, python: str, index: str) -> dict[str, Path]:
    """A checkout that ./run can start from, and its requirements as wheels for the target."""
    files = members("npubuild", bundled, (bundled / name for name in _CHECKOUT))
    if not (bundled / "src").exists():  # installed from a wheel
        package = Path(__file__).parents[1]
        own = members("npubuild/src", package.parent, [package])
        files.update((name, path) for name, path in own.items() if not path.is_relative_to(bundled))
    command = [*download_command("", arch, python), "--quiet", "--only-binary=:all:", "--no-cache-dir"]
    command += ["--dest", str(scratch), "-r", str(bundled / "requirements.txt")]
    if index and Path(index).is_dir():
        command.append(f"--find-links={index}")  # a folder of wheels for the build need not hold npubuild's own
    elif index:
        command.append(f"--index-url={index}")
    if subprocess.call(command, stdout=sys.stdout):
        raise Problem(
            msg("pip could not fetch npubuild's own requirements"),
            fix=msg("Name an index that has them: pip_index=URL."),
        )
    return files | members("npubuild/wheels", scratch, [scratch])
