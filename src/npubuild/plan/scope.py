"""Gives templates their values, and notes which of those decide the result."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from npubuild.files import digest_of
from npubuild.plan.graph import Plan
from npubuild.plan.workspace import Workspace
from npubuild.recipe import template
from npubuild.recipe.settings import Settings
from npubuild.redact import is_secret_name, redact

Facts = Mapping[str, Callable[[], Any]]
# Paths and the job count, which no key holds.
_PLACES = ("workspace", "cache", "dist", "work", "here", "jobs")


class Pending(Exception):
    """A value or result is not known until `step` has run."""

    def __init__(self, step: str) -> None:
        self.step = step


def given_names(settings: Iterable[str], facts: Facts) -> set[str]:
    return {*_PLACES, *facts, *(f"{prefix}.{name}" for name in settings for prefix in ("settings", "given"))}


class Context(NamedTuple):
    """All that a run is decided by, before any step has run."""

    plan: Plan
    settings: Settings
    facts: Facts
    workspace: Workspace


class Scope:
    def __init__(self, context: Context, published: Callable[[str, str], Any], jobs: int = 1) -> None:
        self.context, self._published, self._jobs = context, published, jobs
        self.inputs: dict[str, str] = {}

    def note(self, name: str, value: Any) -> None:
        """Adds an input to the key. A credential counts by its hash alone."""
        text = template.as_text(self.context.workspace.portable(value))
        hidden = redact(text) != text or (name.startswith("env.") and is_secret_name(name))
        self.inputs[name] = digest_of(text) if hidden or len(text) > 200 else text

    def lookup(self, recipe: str, keyed: bool = True) -> template.Lookup:
        return lambda name: self._value(recipe, name, keyed)

    def render(self, recipe: str, what: Any, keyed: bool = True) -> Any:
        return template.render(what, self.lookup(recipe, keyed))

    def _value(self, recipe: str, name: str, keyed: bool) -> Any:
        plan, settings = self.context.plan, self.context.settings
        owner, _, member = name.partition(".")
        if name in _PLACES:
            return self._place(recipe, name)
        if name in plan.vars:
            if keyed:
                self.note(name, digest_of(plan.vars[name]))
            return self.render(owner, plan.vars[name], keyed)
        if name in plan.publishers:
            value = self._published(plan.publishers[name], member)
        elif name in self.context.facts:
            value = self.context.facts[name]()
        elif owner == "given":
            return member in settings.origins
        else:
            value = settings[member]
            keyed = keyed and settings.declared[member].decides != "nothing"
        if keyed:
            self.note(name, value)
        return value

    def _place(self, recipe: str, name: str) -> str:
        workspace = self.context.workspace
        if name == "work":
            return str(workspace.work / recipe)
        if name == "here":
            return str(self.context.plan.recipes[recipe].path.parent)
        return str(
            self._jobs if name == "jobs" else workspace.root if name == "workspace" else getattr(workspace, name)
        )
