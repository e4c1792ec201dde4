"""Runs one step: its folder, its attempts, and its record."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from npubuild.engine import folders
from npubuild.engine.artifacts import Artifacts
from npubuild.engine.assess import Assessor, Verdict, is_there, verdict_of
from npubuild.engine.events import log_path
from npubuild.engine.jobs import JobPool
from npubuild.engine.process import Outcome
from npubuild.engine.records import Record, artifact_name, file_stem
from npubuild.engine.workers import Workers
from npubuild.errors import Problem
from npubuild.files import digest_of, fingerprint
from npubuild.plan import environment
from npubuild.plan.resolve import path_of, resolve
from npubuild.recipe.model import Step
from npubuild.redact import redact
from npubuild.sources.tree import SourceTree

UNFINISHED = "it did not finish"
MAX_HEALS = {"halve_jobs": 6, "retry": 2}
RETRY_PAUSE_SECONDS = 2
# Reads a log from an offset. Returns what to show, and under "heal" a key of MAX_HEALS if one may help.
Explainer = Callable[[Path, int], dict[str, Any]]


@dataclass
class Executor:
    assessor: Assessor
    workers: Workers
    pool: JobPool
    explain: Explainer
    # Steps that resolve their pins anew.
    refresh: Collection[str] = ()

    def __post_init__(self) -> None:
        self.context, self.records = self.assessor.context, self.assessor.records
        self.workspace, self.log, self.stop = self.context.workspace, self.workers.log, self.workers.stop
        self.artifacts = Artifacts(self.assessor, self.workers)
        environment.prepare_home(self.workspace)

    def is_up_to_date(self, name: str) -> bool:
        try:
            return self.assessor.verdict(name).settled
        except (Problem, OSError):
            return False  # `execute` meets it again, and reports it

    def execute(self, name: str) -> bool:
        step, started = self.context.plan.steps[name], time.time()
        try:
            verdict = self.assessor.verdict(name)
            if verdict.settled or self.artifacts.restore(step, verdict):
                return True
            with self.pool.lease(step.heavy) as jobs:
                return not self.stop.is_set() and self._run(step, verdict, jobs)
        except (Problem, OSError) as problem:
            self.log.emit("end", step=name, verdict="failed", seconds=time.time() - started, problem=str(problem))
            return False

    def _run(self, step: Step, verdict: Verdict, jobs: int) -> bool:
        started = time.time()
        self.log.emit("start", step=step.id, doc=step.doc, reasons=verdict.reasons, jobs=jobs if step.heavy else None)
        if self.assessor.covered(step.id):
            self.records.drop(artifact_name(step.recipe))
        self.records.mark(step.id, UNFINISHED)
        inputs, heals = dict(verdict.inputs), dict(MAX_HEALS)
        while True:
            outcome = self._attempt(step, verdict, inputs, jobs)
            if not outcome.status:
                break
            if self.stop.is_set():
                return self.workers.end(step, "interrupted", started, outcome)
            failure = self.explain(log_path(self.log.folder, step.id), outcome.log_offset)
            heal = failure.get("heal", "")
            if not heals.get(heal) or (heal == "halve_jobs" and (jobs == 1 or not step.heavy)):
                return self.workers.end(step, "failed", started, outcome, problem=outcome.last("problem"), **failure)
            heals[heal] -= 1
            if heal == "halve_jobs":
                jobs //= 2
            self.log.emit("heal", step=step.id, heal=heal, jobs=jobs)
            self.stop.wait(RETRY_PAUSE_SECONDS * (heal == "retry"))
        record = self._record(step, inputs, outcome)
        self.records.put(step.id, record)
        if self.assessor.covered(step.id)[-1:] == (step.id,):
            self.artifacts.publish(step)
        else:
            self.assessor.settle(step.id, verdict_of(record))
        return self.workers.end(step, "skipped" if record.skipped else "done", started, outcome, reason=record.skipped)

    def _attempt(self, step: Step, verdict: Verdict, inputs: dict[str, str], jobs: int) -> Outcome:
        resolved = resolve(self.assessor.scope(jobs), self.context.plan.nodes[step.id])
        if resolved.folder:
            folders.prepare(self.workspace, resolved.folder, step.fresh_on, inputs, lambda: self._drop_dependants(step))
        (self.workspace.work / step.recipe).mkdir(exist_ok=True)
        scratch = resolved.folder or (None if step.dir else resolved.cwd)
        tree = SourceTree(Path(resolved.tree["path"]), self.workspace.state, resolved.tree) if resolved.tree else None
        if tree:
            tree.end_build()
        begun = self._distrust_leftovers(step, scratch, tree)
        old_pin = self.assessor.lock.pins.get(step.id) or (verdict.record and verdict.record.pins.get(step.id))
        job = {
            "scratch": str(scratch or ""),
            "pin": self.workspace.local(old_pin or {}),
            "refresh": step.id in self.refresh,
        }
        if tree is None:
            outcome = self.workers.run(step, step.kind, resolved, **job)
        else:
            sources = tree.begin_build()
            outcome = self.workers.run(step, step.kind, resolved, **job, pulse=str(tree.pulse))
            inputs["sources"] = digest_of(sources)
            if changed := tree.end_build():
                inputs["sources"] = "edited while it ran"
                self.log.emit("warning", step=step.id, text=f"{changed[0]} changed during the build: run again for it")
        if not outcome.status:
            begun.unlink()
        return outcome

    def _drop_dependants(self, step: Step) -> None:
        for name in self.context.plan.with_dependants([step.id])[1:]:
            self.records.drop(name)

    def _distrust_leftovers(self, step: Step, scratch: Path | None, tree: SourceTree | None) -> Path:
        """Cleans up after an attempt that did not succeed. Returns the file whose time says when this one began."""
        begun = self.workspace.state / "tmp" / f"{file_stem(step.id)}.begun"
        if begun.exists():
            suspects = [*(folders.files_under(scratch) if scratch else ())]
            suspects += [tree.root / name for name in tree.generated] if tree else []
            if torn := folders.remove_torn_binaries(suspects, begun.stat().st_mtime_ns):
                self.log.emit("note", step=step.id, text=f"removed {len(torn)} half-written file(s): {torn[0].name}")
        begun.touch()
        return begun

    def _record(self, step: Step, inputs: dict[str, str], outcome: Outcome) -> Record:
        portable, published = self.workspace.portable, outcome.merged("publish")
        if undeclared := published.keys() - set(step.publishes):
            raise Problem(f"it published {sorted(undeclared)}", where=step.where, fix="List that in 'publishes'.")
        scope = self.assessor.scope()
        outputs = [path_of(scope, step, raw) for raw in step.outputs]
        for path in outputs:
            if not outcome.last("skipped") and not is_there(path):
                raise Problem(f"it did not make {path}", where=step.where, fix="Correct the command, or 'outputs'.")
        pin = portable(outcome.last("pin", None))
        if pin is not None:
            for change in self.assessor.lock.pin(step.id, pin):
                self.log.emit("note", step=step.id, text=f"lock: {change}")
        made = [str(path) for paths in (outputs, *outcome.all("made")) for path in paths if is_there(path)]
        return Record(
            key=digest_of(inputs),
            inputs=inputs,
            location=str(self.workspace.root),
            published=portable(published),
            made=portable(made),
            watched={portable(path): fingerprint(path) for paths in outcome.all("watch") for path in paths},
            skipped=redact(outcome.last("skipped")),
            notes=[redact(text) for text in outcome.all("note")],
            pins={} if pin is None else {step.id: pin},
        )
