"""A product in dist/ always has a manifest beside it that describes those very bytes."""

import shutil
from pathlib import Path
from typing import TypedDict

from npubuild import store
from npubuild.document import Data
from npubuild.files import replacing, sha256_of
from npubuild.job import Pin


class CheckResult(TypedDict):
    check: str
    # passed, skipped, failed or not run
    result: str
    detail: str


class Manifest(TypedDict, total=False):
    file: str
    sha256: str
    # True until the run that made the product has described it.
    unfinished: bool
    npubuild: str
    settings: dict[str, Data]
    # The pin of each step that fetched something, and the sha256 of each patch.
    inputs: dict[str, Pin]
    patches: dict[str, object]
    # The commit of each repository, and the sha256 of each file with an uncommitted change.
    commits: dict[str, str]
    local_edits: dict[str, str]
    # What each step found or made. The toolchain is among these.
    values: dict[str, Data]
    checks: list[CheckResult]
    box: dict[str, object]


def manifest_path(product: Path) -> Path:
    return product.with_name(f"{product.name}.manifest.json")


def read_manifest(product: Path) -> Manifest:
    return store.load_as(manifest_path(product), Manifest) or Manifest()


def deliver(file: Path, folder: Path) -> Path:
    """Copies a product to a folder such as dist/. An older one's manifest never comes to lie beside it."""
    target = folder / file.name
    with replacing(target) as draft:
        shutil.copyfile(file, draft)
        provisional = Manifest(file=file.name, sha256=sha256_of(draft), unfinished=True, checks=[])
        target.unlink(missing_ok=True)
        store.save(manifest_path(target), provisional, indent=2)
    return target
