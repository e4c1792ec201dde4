"""Keeps the cache, the logs and dist/earlier from growing without bound."""

import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from npubuild.ascend.facts import Ascend
from npubuild.cache.access import PARTS
from npubuild.cache.entries import delete_own_entry, own_entries
from npubuild.cache.leases import is_leased
from npubuild.core import Problem, msg
from npubuild.core.files import locked, sha256_of
from npubuild.engine.assess import Assessor
from npubuild.engine.events import EVENTS_FILE, log_path, read_events, runs
from npubuild.engine.needed_entries import needed_entries
from npubuild.kinds import kind_named
from npubuild.kinds.base_patching import CheckoutKind
from npubuild.recipe.model import Step
from npubuild.report import text
from npubuild.report.products import EARLIER, companions_of, is_only_of_edits, read_manifest
from npubuild.report.progress import PROGRESS_FILE
from npubuild.workspace.project import Project

UNUSED_DAYS = 30
MAX_RUNS = 100
MAX_EARLIER = 10


def keep_within_limits(project: Project, assessor: Assessor, steps_run: Iterable[Step]) -> str:
    """Delete what is beyond the limits, as far as that is possible. Return a note if the cache was pruned."""
    with suppress(OSError, Problem):
        for run in runs(project.workspace)[MAX_RUNS:]:
            _delete_run(run)
        if all(isinstance(kind_named(step.kind), CheckoutKind) for step in steps_run):
            return ""  # it has only copied sources
        _limit_earlier(project.workspace.dist / EARLIER)
        limit = limit_in(project)
        if limit != float("inf") and (freed := delete_entries(entries_to_prune(assessor, limit))):
            size = text.size(freed)
            return msg("note: the cache was over cache_limit=, so {0} that was used longest ago is deleted", size)
    return ""


def _delete_run(run: Path) -> None:
    for path in files_of_run(run):
        path.unlink(missing_ok=True)
    with suppress(OSError):  # a person has put a file there
        run.rmdir()


def files_of_run(run: Path) -> list[Path]:
    """List the files that npubuild has written into a run's folder, as its event log proves."""
    events = read_events(run)
    if not events or "waits_for" not in events[0]:
        return []
    logs = [log_path(run, step) for step in events[0]["waits_for"]]
    return [*logs, *(run / name for name in ("box.json", "report.html", PROGRESS_FILE, EVENTS_FILE))]


def _limit_earlier(folder: Path) -> None:
    """Delete the oldest products of uncommitted edits. A manifest must prove that a product is one."""
    products = [Path(str(path).removesuffix(".manifest.json")) for path in folder.glob("*/*.manifest.json")]
    manifests = {product: read_manifest(product) for product in products if product.is_file()}
    expendable = [
        product
        for product, manifest in manifests.items()
        if is_only_of_edits(manifest) and not Ascend.is_a_release(manifest.get("settings", {}))
    ]
    for product in sorted(expendable, key=lambda product: product.stat().st_mtime_ns)[:-MAX_EARLIER]:
        if manifests[product].get("sha256") == sha256_of(product):
            for path in (product, *companions_of(product)):
                path.unlink()
            with suppress(OSError):
                product.parent.rmdir()


def limit_in(project: Project) -> float:
    """Return the cache's size limit in bytes."""
    found = re.match(r"(?i)([\d.]+) *([MGT]?)", project.ascend.setting("cache_limit"))
    if not found:
        return float("inf")
    return float(found[1]) * {"M": 1 << 20, "T": 1 << 40}.get(found[2].upper(), 1 << 30)


def bytes_in(entries: Iterable[Path]) -> int:
    """Add up the sizes of cache entries. Every run does this for thousands of objects, so it avoids Path."""
    walks = (found for entry in entries for found in os.walk(entry))
    return sum(os.lstat(f"{folder}/{name}").st_size for folder, _, names in walks for name in names)


def entries_to_prune(assessor: Assessor, limit: float, unused_days: float = float("inf")) -> list[Path]:
    """Choose the old entries, and then the least recently used until the rest fits. Keep what this workspace needs."""
    sizes = {entry: bytes_in([entry]) for part in PARTS for entry in own_entries(assessor.workspace.cache, part)}
    excess = sum(sizes.values()) - limit
    if excess <= 0 and unused_days == float("inf"):
        return []
    to_delete = []
    unneeded = sizes.keys() - needed_entries(assessor)
    # The times of ccache's folders say nothing of their use, so they go last.
    for entry in sorted(unneeded, key=lambda entry: (entry.parent.name == "ccache", entry.stat().st_mtime)):
        is_old = entry.parent.name != "ccache" and entry.stat().st_mtime < time.time() - unused_days * 86400
        if (is_old or excess > 0 or not limit) and not is_leased(entry):
            to_delete.append(entry)
            excess -= sizes[entry]
    return to_delete


def delete_entries(entries: Iterable[Path]) -> int:
    """Delete cache entries, and return the bytes freed."""
    freed = 0
    for entry in entries:
        with locked(entry):
            if not is_leased(entry):  # a build may have used it meanwhile
                freed += bytes_in([entry])
                delete_own_entry(entry)
    return freed
