"""Times npubuild and upstream's script on a generated project. With source=DIR, on that checkout instead."""

import argparse
import os
import shutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from harness import Workspace, clone_recursively
from slow.real_inputs import RealInputs

from benchmarks import builds, overheads, shape, snapshots
from benchmarks.project import Project
from npubuild.core.files import empty_folder

_REAL_FILES = 1082


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "settings", nargs="*", metavar="NAME=VALUE", help="source=DIR, and other settings for its builds"
    )
    parser.add_argument("--slow-dir", default="work/slow", type=Path, help="where it works")
    parser.add_argument("--files", default=108, type=int, help=f"in the library; torch_npu has {_REAL_FILES:,}")
    parser.add_argument("--only-snapshots", action="store_true", help="needs no toolchain, and takes a minute")
    args = parser.parse_args()
    settings = dict(word.partition("=")[::2] for word in args.settings)
    if settings and ("source" not in settings or not Path(settings["source"], ".git").is_dir()):
        parser.error("settings need source=DIR: a clone with its submodules, not a worktree")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # with it, a checkout is compiled again at every start
    folder = args.slow_dir.resolve() / "benchmark"
    print("| Case | Baseline | npubuild | Result | Target | |\n|---|---|---|---|---|---|", flush=True)
    if settings:
        measure_checkout(settings, empty_folder(folder))
        return
    print_rows(snapshots.measure(folder.with_name("benchmark-snapshots")))
    if not args.only_snapshots:
        measure_generated_project(RealInputs(args.slow_dir), empty_folder(folder), args.files)


def measure_checkout(settings, folder):
    """The checkout is only read: the edits are made in a copy."""
    paths = {name: os.path.abspath(value) for name, value in settings.items() if "/" in value and os.path.exists(value)}
    settings = settings | paths
    source = shutil.copytree(settings["source"], folder / "source", symlinks=True)
    print_rows(builds.measure(new_workspace(settings, source, folder), source, folder))


def measure_generated_project(real, folder, files):
    """It takes its toolchains from the slow lane's cache."""
    settings = real.settings()
    real.workspace(settings).run("cmake")  # builds the toolchains unless the slow lane has
    project = Project(files / _REAL_FILES, real.published_wheel(), folder)
    source = clone_recursively(real.stand_in(folder / "git", project), folder / "source")
    ws = new_workspace(settings, source, folder)
    ws.run("gcc", "python")
    print_rows(shape.measure(ws, folder))
    print_rows(builds.measure(ws, source, folder))
    print_rows(overheads.measure(ws, folder))


def new_workspace(settings, source, folder):
    if "cache" in settings:
        shutil.copytree(settings["cache"], folder / "cache", ignore=shutil.ignore_patterns("ccache", "stages"))
    return Workspace(folder / "first", {**settings, "source": source, "cache": folder / "cache", "patches": "none"})


def print_rows(rows):
    for *cells, met in rows:
        print("|", " | ".join([*cells, {True: "met", False: "**missed**", None: ""}[met]]), "|", flush=True)


main()
