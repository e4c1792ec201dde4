"""Keeps the cache, the logs and dist/earlier from growing without bound."""

import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from npubuild.ascend.facts import Ascend
from npubuild.cache.entries import PARTS, discard
from npubuild.core import Problem, msg
from npubuild.core.files import locked, sha256_of
from npubuild.engine.assess import Assessor
from npubuild.engine.events import EVENTS_FILE, runs
from npubuild.kinds import kind_named
from npubuild.kinds.base_patching import CheckoutKind
from npubuild.recipe.model import Step
from npubuild.report import text
from npubuild.report.products import EARLIER, companions_of, read_manifest
from npubuild.report.progress import PROGRESS_FILE
from npubuild.workspace.project import Project

UNUSED_DAYS = 30
MAX_RUNS = 100
MAX_EARLIER = 10


def keep_within_limits(project: Project, assessor: Assessor, steps_run: Iterable[Step]) -> str:
    """After a run that has done work. Returns a note if the cache was pruned. What cannot be deleted is left."""
    with suppress(OSError, Problem):
        for run in runs(project.workspace)[MAX_RUNS:]:
            _delete_run(run)
        if all(isinstance(kind_named(step.kind), CheckoutKind) for step in steps_run):
            return ""  # it has only copied sources
        _limit_earlier(project.workspace.dist / EARLIER)
        limit = limit_in(project)
        if limit != float("inf") and (doomed := entries_to_prune(assessor, limit)):
            freed = text.size(delete_entries(doomed))
            return msg("note: the cache was over cache_limit=, so {0} that was used longest ago is deleted", freed)
    return ""


def _delete_run(run: Path) -> None:
    """A file that a person has put there stays."""
    for path in (*run.glob("*.log"), *(run / name for name in ("box.json", "report.html", PROGRESS_FILE, EVENTS_FILE))):
        path.unlink(missing_ok=True)
    with suppress(OSError):
        run.rmdir()


def _limit_earlier(folder: Path) -> None:
    """Only a product whose manifest proves that it is npubuild's, and no release, is ever deleted."""
    products = [Path(str(path).removesuffix(".manifest.json")) for path in folder.glob("*/*.manifest.json")]
    manifests = {product: read_manifest(product) for product in products if product.is_file()}
    expendable = [
        each for each, about in manifests.items() if "settings" in about and not Ascend.is_a_release(about["settings"])
    ]
    for product in sorted(expendable, key=lambda product: product.stat().st_mtime_ns)[:-MAX_EARLIER]:
        if manifests[product].get("sha256") == sha256_of(product):
            for path in (product, *companions_of(product)):
                path.unlink()
            with suppress(OSError):
                product.parent.rmdir()


def limit_in(project: Project) -> float:
    """In bytes."""
    found = re.match(r"(?i)([\d.]+) *([MGT]?)", project.ascend.setting("cache_limit"))
    if not found:
        return float("inf")
    return float(found[1]) * {"M": 1 << 20, "T": 1 << 40}.get(found[2].upper(), 1 << 30)


def entries_of(cache: Path, part: str) -> list[Path]:
    return [path for path in (cache / part).glob("[!.]*") if re.fullmatch(PARTS[part], path.name) and _is_own(path)]


def _is_own(entry: Path) -> bool:
    """Not one that is borrowed from a read-only cache."""
    return not entry.is_symlink() and (entry.parent.name != "ccache" or not entry.parent.is_symlink())


def bytes_in(entries: Iterable[Path]) -> int:
    """Every run asks this of thousands of objects, so it makes no Path of each."""
    walks = (found for entry in entries for found in os.walk(entry))
    return sum(os.lstat(f"{folder}/{name}").st_size for folder, _, names in walks for name in names)


def entries_to_prune(assessor: Assessor, limit: float, unused_days: float = float("inf")) -> list[Path]:
    """Those that are old, and then those used longest ago until the rest fits. What this workspace needs stays."""
    sizes = {entry: bytes_in([entry]) for part in PARTS for entry in entries_of(assessor.workspace.cache, part)}
    excess = sum(sizes.values()) - limit
    if excess <= 0 and unused_days == float("inf"):
        return []
    from npubuild.bundle.archive import artifact_entries, pinned_entries  # most runs end sooner without it

    doomed = []
    unneeded = sizes.keys() - pinned_entries(assessor) - artifact_entries(assessor)
    # The times of ccache's folders say nothing of their use, so they go last.
    for entry in sorted(unneeded, key=lambda entry: (entry.parent.name == "ccache", entry.stat().st_mtime)):
        is_old = entry.parent.name != "ccache" and entry.stat().st_mtime < time.time() - unused_days * 86400
        if is_old or excess > 0 or not limit:
            doomed.append(entry)
            excess -= sizes[entry]
    return doomed


def delete_entries(entries: Iterable[Path]) -> int:
    """Returns the bytes freed."""
    freed = 0
    for entry in entries:
        with locked(entry):
            freed += bytes_in([entry])
            discard(entry)
    return freed
