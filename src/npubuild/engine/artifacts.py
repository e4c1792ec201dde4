"""Takes a recipe's artifact from the cache in place of its steps, and puts a new one there."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from npubuild.engine import folders
from npubuild.engine.assess import FORGOTTEN, Assessor, Verdict, verdict_of
from npubuild.engine.process import Outcome
from npubuild.engine.records import Record, artifact_name
from npubuild.engine.workers import Workers
from npubuild.errors import Problem
from npubuild.files import digest_of
from npubuild.plan.resolve import Resolved, path_of
from npubuild.recipe.model import Step


def cache_entry(assessor: Assessor, recipe: str) -> Path:
    key = digest_of(assessor.artifact_inputs(recipe))
    return assessor.context.workspace.cache / "artifacts" / f"{recipe}-{key[:32]}"


@dataclass(frozen=True)
class Artifacts:
    assessor: Assessor
    workers: Workers

    def restore(self, step: Step, verdict: Verdict) -> bool:
        """Returns whether the step's artifact was in the cache, and whole."""
        assessor, whole = self.assessor, artifact_name(step.recipe)
        covered = assessor.covered(step.id)
        if not covered or assessor.context.facts["host.fetch_only"]() or assessor.records.mark_of(whole) == FORGOTTEN:
            return False
        if assessor.artifact_inputs(step.recipe) is None or not cache_entry(assessor, step.recipe).is_dir():
            return False
        started, doc = time.time(), f"Restore {step.recipe} from the cache"
        self.workers.log.emit("start", step=step.id, doc=doc, reasons=verdict.reasons)
        if self._ask(step, "verify").status:
            return False
        for name in (whole, *covered):
            assessor.records.drop(name)
        outcome = self._ask(step, "restore")
        if outcome.status:
            raise Problem(f"could not restore {step.recipe}: {outcome.last('problem', 'interrupted')}")
        self._settle(step, outcome.last("pin", {}))
        return self.workers.end(step, "cached", started, outcome)

    def publish(self, last: Step) -> None:
        records = filter(None, map(self.assessor.records.get, self.assessor.covered(last.id)))
        pins = {name: pin for record in records for name, pin in record.pins.items()}
        if (outcome := self._ask(last, "store", pins=pins)).status:
            text = f"not cached: {outcome.last('problem', 'interrupted')}"
            self.workers.log.emit("warning", step=last.id, text=text)
        self._settle(last, pins)

    def _path(self, step: Step) -> Path:
        context = self.assessor.context
        artifact = context.plan.recipes[step.recipe].artifact
        assert artifact
        path = path_of(self.assessor.scope(), step, artifact.path)
        folders.require_ours(context.workspace, path)
        return path

    def _ask(self, step: Step, action: str, **more: Any) -> Outcome:
        spec = {"action": action, "entry": str(cache_entry(self.assessor, step.recipe)), "path": str(self._path(step))}
        return self.workers.run(
            step, "artifact", Resolved(spec | more, {}, self.assessor.context.workspace.state, None, {})
        )

    def _settle(self, step: Step, pins: dict[str, Any]) -> None:
        assessor = self.assessor
        inputs = assessor.artifact_inputs(step.recipe) or {}
        made = [assessor.context.workspace.portable(str(self._path(step)))]
        record = Record(digest_of(inputs), inputs, made=made, pins=pins)
        assessor.records.put(artifact_name(step.recipe), record)
        for name in assessor.covered(step.id):
            assessor.records.unmark(name)
            assessor.settle(name, verdict_of(record))
