"""Reads what vllm and vllm-ascend require, and sets their version."""

import os
import sys
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from npubuild.api import Problem, msg

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

# The workspace provides these.
KEPT = ("torch", "torch-npu")
VERSION_VARIABLE = "SETUPTOOLS_SCM_PRETEND_VERSION"


def requirements_in(path: Path) -> list[Requirement]:
    if not path.is_file():
        fix = msg("Check that vllm_ascend_repo= or vllm_ascend_source= is vllm-ascend's.")
        raise Problem(msg("there is no such file"), where=path, fix=fix)
    found = []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig", errors="replace").splitlines(), 1):
        text = line.partition("#")[0].strip()
        if text and not text.startswith("-"):
            found.append(_requirement(text, f"{path}:{number}"))
    return found


def build_requirements(project: Path) -> list[Requirement]:
    path = project / "pyproject.toml"
    try:
        lines = tomllib.loads(path.read_text(encoding="utf-8-sig"))["build-system"]["requires"]
    except (ValueError, KeyError):
        fix = msg("Correct the file.")
        raise Problem(msg("it has no list of requirements to build with"), where=path, fix=fix) from None
    return [_requirement(line, path) for line in lines]


def _requirement(text: str, place: object) -> Requirement:
    try:
        return Requirement(text)
    except InvalidRequirement:
        raise Problem(msg("'{0}' is not a requirement", text), where=place, fix=msg("Correct that line.")) from None


def without_kept(requirements: list[Requirement]) -> list[str]:
    return [str(each) for each in requirements if canonicalize_name(each.name) not in KEPT]


def pretend_version(ref: str) -> None:
    """Set the version in the environment. Both projects would ask git for a tag, which a copy does not have."""
    try:
        version = str(Version(ref))
    except InvalidVersion:
        version = "0.0.0"
    os.environ[VERSION_VARIABLE] = version
