"""Delivers products to a folder such as dist/.

Each has a manifest beside it that describes those very bytes. The newest of a name is at the top, and one that it has
replaced is in earlier/, under its hash.
"""

import shutil
from pathlib import Path
from typing import TypedDict

from npubuild.core import store
from npubuild.core.document import Data
from npubuild.core.files import replacing, sha256_of
from npubuild.core.job import Pin

EARLIER = "earlier"
# After a product's name: its manifest, its bill of materials, and its debug information.
_OWN_ENDINGS = (".manifest.json", ".cdx.json", ".debug.zip")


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
    # True if an earlier build has given the same bytes without any such change.
    also_without_edits: bool
    # The folder that each part of the sources was read from, by its path in them.
    checkouts: dict[str, str]
    # What each step found or made. The toolchain is among these.
    values: dict[str, Data]
    checks: list[CheckResult]
    box: dict[str, object]


def manifest_path(product: Path) -> Path:
    return product.with_name(f"{product.name}.manifest.json")


def read_manifest(product: Path) -> Manifest:
    return store.load_as(manifest_path(product), Manifest) or Manifest()


def save_manifest(product: Path, manifest: Manifest) -> None:
    store.save(manifest_path(product), manifest, indent=2, sealed=False)


def sbom_path(product: Path) -> Path:
    return product.with_name(f"{product.name}.cdx.json")


def companions_of(product: Path) -> list[Path]:
    return list(filter(Path.is_file, (product.with_name(product.name + ending) for ending in _OWN_ENDINGS)))


def is_only_of_edits(manifest: Manifest) -> bool:
    """Tell whether every build that gave this product had uncommitted changes."""
    return bool(manifest.get("local_edits")) and not manifest.get("also_without_edits")


def has_been_built_without_edits(product: Path, sha256: str) -> bool:
    """Tell whether a manifest in the product's folder, or in earlier/, says that of these bytes."""
    manifests = map(read_manifest, (product, product.parent / EARLIER / sha256[:12] / product.name))
    same = [each for each in manifests if each.get("sha256") == sha256]
    return any(each.get("also_without_edits") or each.get("local_edits") == {} for each in same)


def deliver(file: Path, folder: Path) -> Path:
    """Copy a product to a folder such as dist/. Keep a different one of that name, with its companion files."""
    from concurrent.futures import ThreadPoolExecutor  # a run with nothing to do starts faster without it

    target = folder / file.name
    with replacing(target) as draft, ThreadPoolExecutor(1) as meanwhile:
        old = meanwhile.submit(lambda: sha256_of(target) if target.is_file() else "")
        shutil.copyfile(file, draft)
        sha256 = sha256_of(draft)
        manifest = Manifest(file=file.name, sha256=sha256, unfinished=True, checks=[])
        if has_been_built_without_edits(target, sha256):
            manifest["also_without_edits"] = True
        _make_room(target, old.result(), sha256)
        save_manifest(target, manifest)
    return target


def copy_with_companions(product: Path, folder: Path) -> Path:
    """Copy a product and its companion files from another workspace's dist/."""
    target = deliver(product, folder)
    for companion in companions_of(product):
        with replacing(folder / companion.name) as draft:
            shutil.copyfile(companion, draft)
    return target


def _make_room(target: Path, old: str, sha256: str) -> None:
    """Move an older product away, in an order that never leaves a product without its manifest."""
    if old and old != sha256:
        moved_to = target.parent / EARLIER / old[:12]
        for path in companions_of(target):
            with replacing(moved_to / path.name) as draft:
                shutil.copyfile(path, draft)
        moved_to.mkdir(parents=True, exist_ok=True)
        target.replace(moved_to / target.name)
        print(f"the earlier {target.name} is kept in {moved_to}")
    for path in (target, *companions_of(target)):
        path.unlink(missing_ok=True)
