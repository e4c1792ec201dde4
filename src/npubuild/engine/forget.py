"""Makes steps run again."""

from collections.abc import Iterable

from npubuild.engine.reasons import FORGOTTEN, LOCK_IS_GONE
from npubuild.engine.records import Records, artifact_name
from npubuild.kinds import follows_upstream
from npubuild.plan.graph import Plan


def forget(plan: Plan, records: Records, steps: Iterable[str]) -> list[str]:
    """Forgets these steps and their dependants. A forgotten artifact is built, not taken from the cache."""
    names = plan.with_dependants(steps)
    for name in reversed(names):
        recipe = plan.recipes[plan.steps[name].recipe]
        if recipe.artifact and name in recipe.artifact.steps:
            records.mark(artifact_name(recipe.name), FORGOTTEN)
        records.mark(name, FORGOTTEN)
    return names


def forget_pins(plan: Plan, records: Records) -> None:
    """The steps that follow a branch or an index then resolve it again."""
    for name, step in plan.steps.items():
        if follows_upstream(step.kind):
            records.drop_earlier_pins(name)
            if records.get(name):
                records.mark(name, LOCK_IS_GONE)
