"""What each step kind accepts. The code that runs one is the module of the same name in `actions`."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from npubuild import document
from npubuild.errors import Problem


class Kind(NamedTuple):
    texts: tuple[str, ...] = ()
    lists: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    # Fields that say where to get a thing, not what it is.
    unkeyed: tuple[str, ...] = ()
    publishes: tuple[str, ...] = ()
    patterns: Mapping[str, str] = {}
    # Whether the step's environment decides its result.
    uses_env: bool = False
    # Whether it resolves to a pin in the lock.
    pins: bool = False


KINDS = {
    "run": Kind(uses_env=True),
    "script": Kind(uses_env=True),
    "packages": Kind(publishes=("versions",)),
    "download": Kind(
        texts=("sha256",),
        lists=("urls",),
        required=("urls", "sha256"),
        unkeyed=("urls",),
        publishes=("archive",),
        patterns={"sha256": "[0-9a-fA-F]{64}"},
        pins=True,
    ),
    "unpack": Kind(texts=("archive", "into"), required=("archive", "into")),
    "git": Kind(texts=("url", "ref", "into"), required=("url", "ref", "into"), publishes=("pinned",), pins=True),
    "patch": Kind(texts=("tree",), lists=("patches",), required=("tree",), publishes=("applied",), pins=True),
    "pip": Kind(
        texts=("python", "version", "into"),
        lists=("requirements", "extra_indexes"),
        required=("version", "requirements", "into"),
        unkeyed=("extra_indexes", "python"),
        publishes=("wheel_files",),
        pins=True,
    ),
}
_PACKAGE_KEYS = ("name", "rpm", "deb", "program", "optional", "when")


def validate(name: str, spec: Any) -> None:
    kind = KINDS[name]
    if kind.required:
        _validate_fields(name, kind, spec)
        return
    if not spec:
        raise Problem(f"'{name}' is empty", where=document.where(spec), fix="Say what the step does, or remove it.")
    for item in document.items(spec, f"'{name}'"):
        if name == "packages" and not isinstance(item, str):
            for key, value in document.fields(item, "a package", _PACKAGE_KEYS).items():
                {"optional": document.boolean, "when": document.texts}.get(key, document.text)(value, f"'{key}'")
        elif isinstance(item, dict):
            document.fields(item, "a conditional item", ("when", "then"), ("when", "then"))


def _validate_fields(name: str, kind: Kind, spec: Any) -> None:
    for key, value in document.fields(spec, f"'{name}'", kind.texts + kind.lists, kind.required).items():
        (document.text if key in kind.texts else document.items)(value, f"'{key}'")
        pattern = kind.patterns.get(key)
        if pattern and "{{" not in value and not re.fullmatch(pattern, value):
            raise Problem(f"'{value}' is not a {key}", where=document.where(value), fix=f"It must match {pattern}.")
