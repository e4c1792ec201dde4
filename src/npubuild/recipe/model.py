"""Defines recipes as frozen values. Fields that hold `Data` are templates, rendered when a step's turn comes."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, TypedDict

from npubuild.core.document import Data


class Setting(NamedTuple):
    name: str
    help: str
    type: str = "text"
    default: Data = ""
    choices: tuple[str, ...] = ()
    pattern: str = ""
    may_be_path: bool = False
    # "result": in keys and in the lock. "steps": in keys only. "nothing": in neither.
    decides: str = "result"
    remember: bool = True


class MemoryNeed(NamedTuple):
    """Holds the memory that a heavy step needs, in GiB."""

    per_job: float
    reserve: float


class TreeRules(TypedDict, total=False):
    """Describes a step's `tree`: the sources that it builds in."""

    path: str
    # Folders that the build does not read.
    unused: list[str]
    # For sources that are no build tree: the build's own folders, and the files that it damages.
    ignore: list[str]
    restore: list[str]


class Step(NamedTuple):
    recipe: str
    name: str
    where: str
    doc: str
    kind: str
    spec: Data
    needs: tuple[str, ...] | None
    after: tuple[str, ...]
    when: tuple[str, ...]
    env: Mapping[str, Data]
    dir: str
    folder: str
    fresh_on: tuple[str, ...]
    outputs: tuple[str, ...]
    inputs: tuple[str, ...]
    publishes: tuple[str, ...]
    tree: TreeRules
    heavy: MemoryNeed | None
    check: bool
    # It only checks or chooses, so later steps depend on the values that it reads and publishes, not on its text.
    inspects: bool
    # Files that bash sources for it, such as env.sh.
    activate: tuple[str, ...] = ()
    # No heavy step of the run starts until it is done.
    before_compiling: bool = False
    # Values that the step does not read, but whose change makes it run again.
    depends_on: Data = ()

    @property
    def id(self) -> str:
        return f"{self.recipe}:{self.name}"


class Artifact(NamedTuple):
    """Describes a relocatable folder that `steps` make, and that the cache can restore."""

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
    vars: Mapping[str, Data] = {}
    env: Mapping[str, Data] = {}
    exports: Mapping[str, Data] = {}
    checks: Mapping[str, Data] = {}
    artifact: Artifact | None = None
    product: str = ""
    summary: Data = ()
