"""Runs commands as a user would: after sourcing env.sh."""

import argparse
import shlex
from pathlib import Path

from npubuild.api import step


def activated(env_sh: Path | str, *command: Path | str, then: str = ":") -> step.Command:
    """`then` is a line of bash to run between the two."""
    return ["bash", "-c", f'source "$0"; {then}; exec "$@"', env_sh, *command]


def add_device_options(parser: argparse.ArgumentParser) -> None:
    for name in ("env", "cann", "fault"):
        parser.add_argument(f"--{name}", default="")
    parser.add_argument("--against", help="what the result depends on, so that it is in the step's key")


def has_device(args: argparse.Namespace) -> bool:
    """If not, the step is reported as skipped."""
    if not args.cann:
        step.skip("CANN was not found")
        return False
    if args.fault:
        step.skip(f"no usable NPU: {args.fault}")
        return False
    return True


def prepend(name: str, folders: list[str]) -> str:
    """A line of bash that puts folders in front of a search path."""
    if not folders:
        return ""
    return f'export {name}={shlex.quote(":".join(folders))}"${{{name}:+:${name}}}"\n'
