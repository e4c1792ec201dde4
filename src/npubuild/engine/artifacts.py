"""Takes a recipe's artifact from the cache in place of its steps, and puts a new one there."""

import time
from pathlib import Path
from typing import Literal, NamedTuple

from npubuild.core.errors import Problem
from npubuild.core.job import Pin
from npubuild.core.messages import msg
from npubuild.engine import artifact_action, work_folders
from npubuild.engine.assess import Assessor
from npubuild.engine.events import Event
from npubuild.engine.keys import Assessment
from npubuild.engine.reasons import FORGOTTEN
from npubuild.engine.records import artifact_name, new_record
from npubuild.engine.step_output import Outcome
from npubuild.engine.supervisor import Supervisor
from npubuild.plan.resolve import Resolved
from npubuild.recipe.model import Step


class Artifacts(NamedTuple):
    assessor: Assessor
    supervisor: Supervisor

    def restore(self, step: Step, assessment: Assessment) -> bool:
        """Returns whether the step's artifact was in the cache, and whole."""
        entry = self._usable_entry(step)
        if entry is None:
            return False
        started, doc = time.time(), msg("Restore {0} from the cache", step.recipe)
        self.supervisor.log.emit(Event(event="start", step=step.id, doc=doc, reasons=list(assessment.reasons)))
        if self._ask(step, "verify", entry, {}).status:
            return False
        for name in (artifact_name(step.recipe), *self.assessor.artifact_steps(step.id)):
            self.assessor.records.drop(name)
        outcome = self._ask(step, "restore", entry, {})
        if outcome.status:
            raise Problem(msg("could not restore {0}: {1}", step.recipe, outcome.problem or "interrupted"))
        self._settle(step, outcome.published["pins"])
        self.supervisor.report_end(step, started, outcome, Event(verdict="cached"))
        return True

    def store(self, last: Step) -> None:
        pins: dict[str, Pin] = {}
        for name in self.assessor.artifact_steps(last.id):
            if record := self.assessor.records.get(name):
                pins |= record["pins"]
        outcome = self._ask(last, "store", self.assessor.artifact_entries(last.recipe)[0], pins)
        if outcome.status:
            text = msg("not cached: {0}", outcome.problem or "interrupted")
            self.supervisor.log.emit(Event(event="warning", step=last.id, text=text))
        self._settle(last, pins)

    def _usable_entry(self, step: Step) -> Path | None:
        assessor = self.assessor
        if not assessor.artifact_steps(step.id) or assessor.context.facts["host.fetch_only"]():
            return None
        if step.id in assessor.run_anyway or assessor.records.mark_of(artifact_name(step.recipe)) == FORGOTTEN:
            return None
        return next(filter(Path.is_dir, assessor.artifact_entries(step.recipe)), None)

    def _path(self, step: Step) -> Path:
        view = self.assessor.view(step)
        assert view.recipe.artifact
        path = view.path(view.recipe.artifact.path)
        work_folders.require_ours(view.workspace, path)
        return path

    def _ask(
        self, step: Step, action: Literal["store", "verify", "restore"], entry: Path, pins: dict[str, Pin]
    ) -> Outcome:
        spec = artifact_action.Spec(action=action, entry=str(entry), path=str(self._path(step)), pins=pins)
        job = self.supervisor.job(step, artifact_action.KIND, Resolved(spec, {}, self.assessor.workspace.state))
        return self.supervisor.run(job, artifact_action.KIND)

    def _settle(self, step: Step, pins: dict[str, Pin]) -> None:
        assessor = self.assessor
        record = new_record(assessor.artifact_inputs(step.recipe) or {})
        record["made"] = [assessor.workspace.portable(str(self._path(step)))]
        record["pins"] = pins
        assessor.records.put(artifact_name(step.recipe), record)
        for name in assessor.artifact_steps(step.id):
            assessor.records.unmark(name)
            assessor.settle(name, record, by_artifact=True)
