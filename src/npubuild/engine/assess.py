"""Decides whether a step is done, and if not, why. It only reads."""

import os
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from npubuild.engine.pins import LockFile
from npubuild.engine.records import Record, Records, artifact_name
from npubuild.files import digest_of, fingerprint
from npubuild.plan.graph import Node
from npubuild.plan.resolve import resolve
from npubuild.plan.scope import Context, Pending, Scope
from npubuild.recipe.model import Step
from npubuild.recipe.template import holds
from npubuild.sources.tree import SourceTree

FORGOTTEN = "it was forgotten"
_PLATFORM = ("host.arch", "host.libc", "host.distribution")
_OPAQUE = {"definition": "its definition changed", "script": "its script changed", "sources": "the sources changed"}


class Verdict(NamedTuple):
    state: Literal["done", "off", "run", "waits"]
    reasons: tuple[str, ...] = ()
    inputs: Mapping[str, str] = {}
    record: Record | None = None
    # What the keys of its dependants hold.
    result: str = ""

    @property
    def settled(self) -> bool:
        return self.state in ("done", "off")


def verdict_of(record: Record) -> Verdict:
    return Verdict("done", record=record, result=digest_of([record.key, record.published]))


class Assessor:
    def __init__(self, context: Context, lock: LockFile) -> None:
        self.context, self.lock = context, lock
        self.records = Records(context.workspace)
        self._settled: dict[str, Verdict] = {}
        self._open: dict[str, Verdict] = {}
        self._artifacts: dict[str, dict[str, str]] = {}
        self._reopened: set[str] = set()
        self._mutex = threading.RLock()

    def verdict(self, name: str) -> Verdict:
        with self._mutex:
            if name not in self._settled and name not in self._open:
                try:
                    found = self._assess(self.context.plan.nodes[name])
                except Pending as pending:
                    found = Verdict("waits", (f"waits on {pending.step}",))
                (self._settled if found.settled else self._open)[name] = found
            return self._settled.get(name) or self._open[name]

    def settle(self, name: str, verdict: Verdict) -> None:
        with self._mutex:
            self._settled[name] = verdict
            self._open.clear()

    def reopen(self, name: str) -> None:
        """Makes a step run although it is done."""
        self._reopened.add(name)

    def is_on(self, step: Step) -> bool:
        """False if its `when` is known to be false."""
        try:
            return holds(step.when, self.scope().lookup(step.recipe, keyed=False))
        except Pending:
            return True

    def scope(self, jobs: int = 1) -> Scope:
        return Scope(self.context, self.published, jobs)

    def published(self, step: str, name: str) -> Any:
        record = self._require(step).record
        return self.context.workspace.local(record.published.get(name, "")) if record else ""

    def artifact_inputs(self, recipe: str) -> dict[str, str] | None:
        """The inputs of a recipe's artifact, if they are known by now."""
        with self._mutex:
            try:
                if recipe not in self._artifacts:
                    self._artifacts[recipe] = self._artifact_inputs(recipe)
            except Pending:
                return None
            return self._artifacts[recipe]

    def covered(self, name: str) -> tuple[str, ...]:
        """The steps of the artifact that this step helps to make."""
        plan = self.context.plan
        artifact = plan.recipes[plan.steps[name].recipe].artifact
        return artifact.steps if artifact and name in artifact.steps else ()

    def _require(self, step: str) -> Verdict:
        verdict = self.verdict(step)
        if not verdict.settled:
            raise Pending(step)
        return verdict

    def _artifact_inputs(self, recipe: str) -> dict[str, str]:
        artifact = self.context.plan.recipes[recipe].artifact
        assert artifact
        inputs = {name: str(self.context.facts[name]()) for name in _PLATFORM}
        for name in artifact.steps:
            node = self.context.plan.nodes[name]
            scope = Scope(self.context, lambda step, key: key if step in artifact.steps else self.published(step, key))
            if holds(node.step.when, scope.lookup(recipe, keyed=False)):
                resolve(scope, node)
                scope.inputs |= {f"needs.{n}": self._require(n).result for n in node.needs if n not in artifact.steps}
                inputs |= {f"{node.step.name}/{key}": value for key, value in scope.inputs.items()}
        return inputs

    def _assess(self, node: Node) -> Verdict:
        step, scope = node.step, self.scope()
        if not holds(step.when, scope.lookup(step.recipe, keyed=False)):
            return Verdict("off", result=digest_of([self._require(need).result for need in node.needs]))
        covered = self.covered(step.id)
        whole = self.records.get(artifact_name(step.recipe)) if covered else None
        if step.id in self._reopened:
            whole = None
        if whole and whole.inputs == self.artifact_inputs(step.recipe) and not self._damage(whole):
            return verdict_of(whole)
        needs = {f"needs.{need}": self._require(need).result for need in node.needs}
        resolved = resolve(scope, node)
        inputs, edited = scope.inputs | needs, []
        if resolved.tree:
            tree = SourceTree(Path(resolved.tree["path"]), self.context.workspace.state, resolved.tree)
            sources = tree.sources()
            inputs["sources"], edited = digest_of(sources), tree.changes(sources)
        record = self.records.get(step.id)
        if record is None:
            reasons = [self.records.mark_of(step.id) or "it has not run yet"]
            if whole:
                reasons = _changes(whole.inputs, self.artifact_inputs(step.recipe) or {}, []) or self._damage(whole)
        else:
            reasons = _changes(record.inputs, inputs, edited) or self._damage(record) or self._drift(node, record)
            if not reasons and covered[-1:] != (step.id,):
                return verdict_of(record)
        return Verdict("run", tuple(reasons or ["its artifact is not complete"]), inputs, record)

    def _damage(self, record: Record) -> list[str]:
        workspace = self.context.workspace
        gone = [f"{_short(path)} is gone" for path in record.made if not is_there(workspace.local(path))]
        watched = record.watched.items()
        return gone or [f"{_short(p)} changed" for p, was in watched if fingerprint(workspace.local(p)) != was]

    def _drift(self, node: Node, record: Record) -> list[str]:
        name = node.step.id
        if name in self._reopened:
            return ["it was asked to look again"]
        if node.step.fresh_on and record.location != str(self.context.workspace.root):
            return ["the workspace has moved"]
        if name in self.lock.pins and self.lock.pins[name] != record.pins.get(name):
            return ["npubuild.lock pins something else"]
        return []


def is_there(path: str | Path) -> bool:
    """An emptied folder is as good as gone."""
    return bool(os.listdir(path)) if os.path.isdir(path) else os.path.exists(path)


def _short(path: str) -> str:
    return path.removeprefix("<workspace>/")


def _changes(old: Mapping[str, str], new: Mapping[str, str], edited: list[str]) -> list[str]:
    reasons = []
    for key in sorted(old.keys() | new.keys()):
        before, after = old.get(key, ""), new.get(key, "")
        name = key.rpartition("/")[2]
        if old.get(key) == new.get(key):
            continue
        if name == "sources" and edited:
            reasons.append(f"{edited[0]}{f' and {len(edited) - 1} more' * (len(edited) > 1)} changed")
        elif name in _OPAQUE or any(len(value) == 64 for value in (before, after)):
            reasons.append(_OPAQUE.get(name, f"{name.removeprefix('needs.').removeprefix('file.')} changed"))
        else:
            reasons.append(f"{name.removeprefix('settings.')}: {before or 'none'} -> {after or 'none'}")
    return list(dict.fromkeys(reasons))
