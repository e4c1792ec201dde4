"""Runs commands as a user would: after sourcing env.sh."""

from pathlib import Path

from npubuild.step import Command


def activated(env_sh: Path | str, *command: Path | str) -> Command:
    return ["bash", "-c", 'source "$0" && exec "$@"', env_sh, *command]


def why_no_device(cann: str, fault: str) -> str:
    return "CANN was not found" if not cann else f"no usable NPU: {fault}" if fault else ""
