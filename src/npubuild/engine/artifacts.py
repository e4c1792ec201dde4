"""Takes a recipe's artifact from the cache in place of its steps, and puts a new one there."""

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, TypedDict

from npubuild import step
from npubuild.cache.entries import discard, using
from npubuild.core import Problem, msg, store
from npubuild.core.files import empty_folder, remove, replacing, sha256_of
from npubuild.core.job import Job, Pin
from npubuild.engine import work_folders
from npubuild.engine.assess import Assessor
from npubuild.engine.events import Event
from npubuild.engine.keys import Assessment
from npubuild.engine.reasons import FORGOTTEN
from npubuild.engine.records import artifact_name, new_record
from npubuild.engine.step_output import Outcome
from npubuild.engine.supervisor import Supervisor
from npubuild.kinds.base import Kind
from npubuild.plan.resolve import Resolved
from npubuild.recipe.model import Step

if TYPE_CHECKING:
    import tarfile

_ARCHIVE, _ABOUT = "artifact.tar", "about.json"


class ArtifactSpec(TypedDict):
    action: Literal["store", "verify", "restore"]
    entry: str
    path: str
    pins: dict[str, Pin]


class _ArtifactIndex(TypedDict):
    sha256: str
    pins: dict[str, Pin]


class ArtifactAction(Kind):
    """Saves or restores an artifact. It runs like a step, so that it can be stopped. No recipe can ask for it."""

    def perform(self, job: Job) -> int:
        spec: ArtifactSpec = job.spec
        entry, path = Path(spec["entry"]), Path(spec["path"])
        with using(entry):
            if spec["action"] == "store":
                _store(entry, path, spec["pins"])
                return 0
            about = store.load_as(entry / _ABOUT, _ArtifactIndex)
            if about is None or (spec["action"] == "verify" and not _is_whole(entry, about)):
                step.warn(msg("the cached {0} is damaged, so it is built again", entry.name))
                discard(entry)
                return 1
            if spec["action"] == "restore":
                _restore(entry, path)
                step.publish(pins=about["pins"])
        return 0


def _store(entry: Path, path: Path, pins: dict[str, Pin]) -> None:
    import tarfile

    with replacing(entry) as draft:
        draft.mkdir()
        with tarfile.open(draft / _ARCHIVE, "w") as tar:
            tar.add(path, arcname=".", filter=_relocatable)
        store.save(draft / _ABOUT, _ArtifactIndex(sha256=sha256_of(draft / _ARCHIVE), pins=pins))
        discard(entry)


def _is_whole(entry: Path, about: _ArtifactIndex) -> bool:
    return (entry / _ARCHIVE).is_file() and sha256_of(entry / _ARCHIVE) == about["sha256"]


def _restore(entry: Path, path: Path) -> None:
    from npubuild.fetch.archives import extract

    with replacing(path) as draft:
        extract(entry / _ARCHIVE, empty_folder(draft))
        remove(path)


def _relocatable(member: "tarfile.TarInfo") -> "tarfile.TarInfo":
    target = os.path.normpath(os.path.join(os.path.dirname(member.name), member.linkname))
    if member.issym() and target.startswith(("/", "../")):
        raise Problem(msg("{0} links outside the artifact, so it would not work elsewhere", member.name))
    return member


KIND = ArtifactAction()


class Artifacts(NamedTuple):
    assessor: Assessor
    supervisor: Supervisor

    def restore(self, step: Step, assessment: Assessment) -> bool:
        """Restore a step's artifact, and tell whether the cache had it whole."""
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
        spec = ArtifactSpec(action=action, entry=str(entry), path=str(self._path(step)), pins=pins)
        job = self.supervisor.job(step, KIND, Resolved(spec, {}, self.assessor.workspace.state))
        return self.supervisor.run(job, KIND)

    def _settle(self, step: Step, pins: dict[str, Pin]) -> None:
        assessor = self.assessor
        record = new_record(assessor.artifact_inputs(step.recipe) or {})
        record["made"] = [assessor.workspace.portable(str(self._path(step)))]
        record["pins"] = pins
        assessor.records.put(artifact_name(step.recipe), record)
        for name in assessor.artifact_steps(step.id):
            assessor.records.unmark(name)
            assessor.settle(name, record, by_artifact=True)
