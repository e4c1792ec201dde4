"""Says in words why a step runs, and makes finished steps run again."""

import re
from collections.abc import Iterable

from npubuild.core import msg, some_of
from npubuild.engine.records import Inputs, Record, Records, artifact_name
from npubuild.kinds import follows_upstream
from npubuild.kinds.base_patching import Reading
from npubuild.plan.graph import Plan

NOT_RUN_YET = msg("it has not run yet")
FORGOTTEN = msg("it was forgotten")
LOCK_IS_GONE = msg("npubuild.lock was deleted")
UNFINISHED = msg("it did not finish")
_HASH_LENGTH = 64
_FIXED_WORDING = {
    "definition": msg("its definition changed"),
    "script": msg("its script changed"),
    "sources": msg("the sources changed"),
}


def changed_inputs(old: Inputs, new: Inputs, sources: Reading | None = None) -> list[str]:
    found = []
    for key in sorted(old.keys() | new.keys()):
        if old.get(key) == new.get(key):
            continue
        before, after = old.get(key, ""), new.get(key, "")
        name = key.rpartition("/")[2]  # an artifact's inputs start with the step
        if name == "sources" and sources and (files := sources.changed()):
            found.append(msg("{0} changed", some_of(files, 1)))
        elif name in _FIXED_WORDING:
            found.append(_FIXED_WORDING[name])
        elif _HASH_LENGTH in (len(before), len(after)):
            found.append(msg("{0} changed", name.removeprefix("needs.").removeprefix("file.")))
        else:
            found.append(f"{name.removeprefix('settings.')}: {_short(before)} -> {_short(after)}")
    return list(dict.fromkeys(found))


def why_not_passed(check: str, record: Record | None) -> str:
    """Say why a check in require_checks= has not passed. Return "" if it has."""
    if record and not record["skipped"]:
        return ""
    why = record["skipped"] if record else msg("it does not apply to this build")
    return msg("require_checks= names {0}, which was skipped: {1}", check, why)


def _short(value: str) -> str:
    return re.sub(r"\b([0-9a-f]{12})[0-9a-f]{28,}\b", r"\1", value) or "none"


def forget(plan: Plan, records: Records, steps: Iterable[str]) -> list[str]:
    """Forget these steps and their dependants. A forgotten artifact is built, not taken from the cache."""
    names = plan.with_dependants(steps)
    for name in reversed(names):
        recipe = plan.recipes[plan.steps[name].recipe]
        if recipe.artifact and name in recipe.artifact.steps:
            records.mark(artifact_name(recipe.name), FORGOTTEN)
        records.mark(name, FORGOTTEN)
    return names


def forget_pins(plan: Plan, records: Records) -> None:
    """Forget the pins, so that the steps that follow a branch or an index resolve it again."""
    for name, step in plan.steps.items():
        if follows_upstream(step.kind):
            records.drop_earlier_pins(name)
            if records.get(name):
                records.mark(name, LOCK_IS_GONE)
