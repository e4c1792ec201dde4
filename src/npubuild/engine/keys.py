"""Collects the inputs of a step's key and of an artifact's, and the result that a step passes on to later keys."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from npubuild.core.document import Data
from npubuild.core.files import digest_of
from npubuild.engine.records import Inputs, Record
from npubuild.plan.graph import Node
from npubuild.plan.resolve import resolve
from npubuild.plan.scope import Context, Scope
from npubuild.recipe.model import Step
from npubuild.recipe.template import holds

_PLATFORM = ("host.arch", "host.libc", "host.distribution")


class Assessment(NamedTuple):
    state: Literal["done", "off", "run", "waits"]
    reasons: tuple[str, ...] = ()
    inputs: Inputs = {}
    record: Record | None = None
    # Whether the record is that of the step's artifact.
    by_artifact: bool = False

    @property
    def settled(self) -> bool:
        return self.state in ("done", "off")


class Keys:
    _scope = Scope

    def __init__(self, context: Context, settled: Callable[[str], Assessment]) -> None:
        """Prepare to compute keys. `settled` raises `Pending` for a step that has yet to run."""
        self._context, self._settled = context, settled

    def published(self, step: str, name: str) -> Data:
        record = self._settled(step).record
        return self._context.workspace.local(record["published"].get(name, "")) if record else ""

    def step_inputs(self, node: Node) -> Inputs:
        """Collect a step's inputs, except the person's files, which the assessor adds."""
        needs = {f"needs.{need}": self.result(need) for need in node.needs}
        return self._own_inputs(self._scope(self._context, self.published), node) | needs

    def artifact_inputs(self, recipe: str) -> Inputs:
        """Collect only the inputs that decide an artifact's bytes."""
        artifact = self._context.plan.recipes[recipe].artifact
        assert artifact

        def published(step: str, name: str) -> Data:
            if step in artifact.steps:  # the key is needed before that step has run, so the name stands for the value
                return name
            return self.published(step, name)

        inputs = {name: str(self._context.facts[name]()) for name in _PLATFORM}
        for node in (self._context.plan.nodes[name] for name in artifact.steps):
            scope = self._scope(self._context, published)
            if self._only_inspects(node.step) or not holds(node.step.when, scope.lookup(recipe, keyed=False)):
                continue
            own = self._own_inputs(scope, node)
            own |= {f"needs.{need}": self.result(need) for need in node.needs if need not in artifact.steps}
            inputs |= {f"{node.step.name}/{name}": value for name, value in own.items()}
        return inputs

    def result(self, name: str) -> str:
        assessment, node = self._settled(name), self._context.plan.nodes[name]
        record = assessment.record
        if record is None:  # the step is off, and passes on the results before it
            return digest_of([self.result(need) for need in node.needs])
        if self._only_inspects(node.step) and not assessment.by_artifact:
            values = {key: value for key, value in record["inputs"].items() if key not in ("definition", "script")}
            return digest_of([values, record["published"]])
        return digest_of([self._key_of(node, record, assessment.by_artifact), record["published"]])

    def _key_of(self, node: Node, record: Record, by_artifact: bool) -> str:
        return record["key"]

    def _only_inspects(self, step: Step) -> bool:
        return step.inspects

    def _own_inputs(self, scope: Scope, node: Node) -> Inputs:
        resolve(scope, node)
        return scope.inputs
