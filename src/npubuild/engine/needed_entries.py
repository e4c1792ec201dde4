"""Lists the cache entries that a workspace needs."""

from pathlib import Path

from npubuild.engine.assess import Assessor
from npubuild.kinds import kind_named
from npubuild.kinds.base_fetching import FetchingKind


def pinned_entries(assessor: Assessor) -> set[Path]:
    """List the cache entries that the lock pins."""
    names = []
    for name, pin in assessor.lock.pins.items():
        step = assessor.plan.steps.get(name)
        if step and isinstance(kind := kind_named(step.kind), FetchingKind):
            names += kind.cache_entries(pin)
    return set(filter(Path.exists, (assessor.workspace.cache / name for name in names)))


def artifact_entries(assessor: Assessor) -> set[Path]:
    """List the cached toolchains that fit this workspace."""
    entries = []
    for recipe in assessor.plan.recipes.values():
        if recipe.artifact:
            entries += assessor.artifact_entries(recipe.name)
    return set(filter(Path.exists, entries))


def needed_entries(assessor: Assessor) -> set[Path]:
    return pinned_entries(assessor) | artifact_entries(assessor)
