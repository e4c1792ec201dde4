"""What the steps of one run share: it starts their workers, and tells the event log how they end."""

import threading
import time
from dataclasses import dataclass
from typing import Any

from npubuild.actions.job import JOB_FACTS, JOB_SETTINGS, Job
from npubuild.engine.events import RunLog, log_path
from npubuild.engine.process import Outcome, run_worker
from npubuild.engine.records import file_stem
from npubuild.plan import environment
from npubuild.plan.resolve import Resolved
from npubuild.plan.scope import Context
from npubuild.recipe.model import Step
from npubuild.step import OUTPUT_VARIABLE, STATE_VARIABLE


@dataclass(frozen=True)
class Workers:
    context: Context
    log: RunLog
    # The descriptor from `hold`.
    hold: int
    stop: threading.Event

    def run(self, step: Step, kind: str, resolved: Resolved, **more: Any) -> Outcome:
        """`more` are further fields of the Job."""
        workspace = self.context.workspace
        output = workspace.state / "tmp" / f"{file_stem(step.id)}.output"
        own = {OUTPUT_VARIABLE: str(output), STATE_VARIABLE: str(workspace.state)}
        job = Job(
            step=step.id,
            kind=kind,
            spec=resolved.spec,
            cwd=str(resolved.cwd),
            env=environment.complete(resolved.env) | own,
            cache=str(workspace.cache),
            state=str(workspace.state),
            settings={name: self.context.settings[name] for name in JOB_SETTINGS},
            target={name: self.context.facts[f"host.{name}"]() for name in JOB_FACTS},
            **more,
        )

        def on_message(kind: str, value: Any) -> None:
            if kind in ("note", "warning"):
                self.log.emit(kind, step=step.id, text=value)
            elif kind == "progress":
                self.log.emit(kind, step=step.id, **value)

        return run_worker(job, log_path(self.log.folder, step.id), self.hold, self.stop, on_message)

    def end(self, step: Step, verdict: str, started: float, outcome: Outcome, **details: Any) -> bool:
        """Returns whether the run may go on."""
        details |= {"cpu_seconds": outcome.cpu_seconds, "peak_bytes": outcome.peak_bytes, "status": outcome.status}
        details |= {"figures": outcome.merged("figures"), "log": log_path(self.log.folder, step.id)}
        self.log.emit("end", step=step.id, verdict=verdict, seconds=time.time() - started, **details)
        return verdict not in ("failed", "interrupted")
