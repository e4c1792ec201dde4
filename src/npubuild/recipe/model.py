"""Recipes as frozen values. Fields that hold `Any` are templates, rendered when a step's turn comes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple


class Setting(NamedTuple):
    name: str
    help: str
    type: str = "text"
    default: Any = ""
    choices: tuple[str, ...] = ()
    pattern: str = ""
    may_be_path: bool = False
    # "result": in keys and in the lock. "steps": in keys only. "nothing": in neither.
    decides: str = "result"
    remember: bool = True


class Appetite(NamedTuple):
    """The memory that a heavy step needs, in GiB."""

    per_job: float
    reserve: float


class Step(NamedTuple):
    recipe: str
    name: str
    where: str
    doc: str
    kind: str
    spec: Any
    needs: tuple[str, ...] | None
    after: tuple[str, ...]
    when: tuple[str, ...]
    env: Mapping[str, Any]
    dir: str
    folder: str
    fresh_on: tuple[str, ...]
    outputs: tuple[str, ...]
    inputs: tuple[str, ...]
    publishes: tuple[str, ...]
    tree: Mapping[str, Any]
    heavy: Appetite | None
    check: bool

    @property
    def id(self) -> str:
        return f"{self.recipe}:{self.name}"


class Artifact(NamedTuple):
    """A relocatable folder that `steps` make, and that the cache can stand in for."""

    path: str
    steps: tuple[str, ...]


class Recipe(NamedTuple):
    name: str
    path: Path
    doc: str
    needs: tuple[str, ...]
    after: tuple[str, ...]
    steps: tuple[Step, ...]
    settings: tuple[Setting, ...] = ()
    vars: Mapping[str, Any] = {}
    env: Mapping[str, Any] = {}
    exports: Mapping[str, Any] = {}
    checks: Mapping[str, Any] = {}
    artifact: Artifact | None = None
    product: str = ""
    summary: Any = ()
