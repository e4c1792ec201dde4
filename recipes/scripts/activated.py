"""Runs commands as a user would: after sourcing env.sh."""

import argparse
import shutil
from pathlib import Path

from npubuild import step
from npubuild.files import remove


def activated(env_sh: Path | str, *command: Path | str, then: str = ":") -> step.Command:
    """`then` is a line of bash to run between the two."""
    return ["bash", "-c", f'source "$0"; {then}; exec "$@"', env_sh, *command]


def add_device_options(parser: argparse.ArgumentParser) -> None:
    for name in ("env", "cann", "fault"):
        parser.add_argument(f"--{name}", default="")
    parser.add_argument("--against", help="what the result depends on, so that it is in the step's key")


def has_device(args: argparse.Namespace) -> bool:
    """If not, the step is reported as skipped."""
    reason = "CANN was not found" if not args.cann else f"no usable NPU: {args.fault}" if args.fault else ""
    if reason:
        step.skip(reason)
    return not reason


def copy_sources(source: Path, target: Path) -> None:
    """A user's folder is built in a copy, so that nothing is ever written to it."""
    left_over = shutil.ignore_patterns(".git", "__pycache__", "build", "build_out", "dist", "*.egg-info")
    for old in target.iterdir() if target.exists() else ():
        remove(old)
    shutil.copytree(source, target, ignore=left_over, dirs_exist_ok=True)
