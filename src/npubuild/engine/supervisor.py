"""Starts each step's process, writes its log, and tells the event log how it ends. `step_process` is the other side."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from npubuild.core import store
from npubuild.core.job import Job
from npubuild.core.redact import learn_secrets, redact_bytes, shown_value
from npubuild.engine import process_tree
from npubuild.engine.events import Event, RunLog, log_path
from npubuild.engine.records import output_file
from npubuild.engine.step_output import Outcome, percent_in, read_messages, read_output
from npubuild.kinds.base import Kind
from npubuild.plan import environment
from npubuild.plan.resolve import Resolved
from npubuild.plan.scope import Context
from npubuild.recipe.model import Step
from npubuild.step import CONTEXT_SUFFIX, OUTPUT_VARIABLE, RECIPES_VARIABLE, STATE_VARIABLE, RunContext


def unchanged(output: bytes) -> bytes:
    return output


class Supervisor(NamedTuple):
    context: Context
    log: RunLog
    # The descriptor from `workspace_lock`.
    lock_descriptor: int
    stop: threading.Event
    show_output: bool = False

    def job(self, step: Step, kind: Kind, resolved: Resolved) -> Job:
        workspace, settings, facts = self.context.workspace, self.context.settings, self.context.facts
        own = {
            OUTPUT_VARIABLE: output_file(workspace, step.id),
            STATE_VARIABLE: str(workspace.state),
            RECIPES_VARIABLE: "\n".join(map(str, reversed(self.context.recipe_folders))),
        }
        return Job(
            step=step.id,
            module=type(kind).__module__,
            spec=resolved.spec,
            cwd=str(resolved.cwd),
            env=environment.complete(resolved.env) | own,
            cache=str(workspace.cache),
            state=str(workspace.state),
            arch=facts["host.arch"](),
            fetch_only=facts["host.fetch_only"](),
            mirrors=settings["mirrors"],
            git_mirrors=settings["git_mirrors"],
            pip_index=settings["pip_index"],
            host_root=settings["host_root"],
            locked=settings["locked"],
            bundle=settings["bundle"],
            activate=resolved.activate,
        )

    def write_context(self, step: Step, occasion: RunContext) -> None:
        store.save(Path(output_file(self.context.workspace, step.id) + CONTEXT_SUFFIX), occasion)

    def run(self, job: Job, kind: Kind, rewrite: Callable[[bytes], bytes] = unchanged) -> Outcome:
        """Run one attempt at a step. Its output passes through `rewrite` on the way to the log."""
        messages = Path(job.env[OUTPUT_VARIABLE])
        messages.write_bytes(b"")
        with open(log_path(self.log.folder, job.step), "ab") as log, open(messages, "rb") as inbox:
            learn_secrets(job.env)  # a recipe may have put one there
            outcome, started = Outcome(log_offset=log.tell()), time.time()
            log.write(redact_bytes(os.fsencode(_header(job, kind))))
            log.flush()
            process = self._start(job, messages.parent)
            assert process.stdin
            assert process.stdout
            lifeline = process.stdin

            def on_tick() -> None:
                if self.stop.is_set():
                    lifeline.close()  # the process reacts as it would to npubuild's death
                self._take_messages(job, inbox, outcome, rewrite)

            def on_lines(lines: bytes) -> None:
                # A step with stages says itself how far it is. A nested make's percent would be another's.
                self._write(job, log, rewrite(lines), has_own_progress=bool(outcome.stages))

            with lifeline, process.stdout:
                read_output(process.pid, process.stdout, on_lines, on_tick)
                process_tree.kill_all(process.pid)
                _, status, usage = os.wait4(process.pid, 0)
            process.returncode = outcome.status = os.waitstatus_to_exitcode(status)
            outcome.cpu_seconds, outcome.peak_bytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024
            self._take_messages(job, inbox, outcome, rewrite)
            outcome.end_stage(time.time())
            seconds = time.time() - started
            log.write(f"# ended:   {_now()} after {seconds:.1f} s, exit status {outcome.status}\n".encode())
        messages.unlink(missing_ok=True)  # a shell command may have written a credential there
        return outcome

    def report_end(self, step: Step, started: float, outcome: Outcome, details: Event) -> None:
        ending = Event(
            event="end",
            step=step.id,
            seconds=time.time() - started,
            cpu_seconds=outcome.cpu_seconds,
            peak_bytes=outcome.peak_bytes,
            status=outcome.status,
            figures=outcome.figures,
            log=str(log_path(self.log.folder, step.id)),
        )
        if outcome.stages:
            ending["stages"] = outcome.stages
        self.log.emit(ending | details)

    def _start(self, job: Job, folder: Path) -> "subprocess.Popen[bytes]":
        # It starts in npubuild's own environment, which its Python may need, and then takes the step's.
        process = subprocess.Popen(
            [sys.executable, "-m", "npubuild.engine.step_process", str(self.lock_descriptor)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            cwd=folder,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            pass_fds=[self.lock_descriptor],
            start_new_session=True,
            umask=environment.UMASK,
        )
        assert process.stdin
        with suppress(BrokenPipeError):  # it has ended already, and its output says why
            process.stdin.write(json.dumps(job._asdict()).encode() + b"\n")
        return process

    def _write(self, job: Job, log: IO[bytes], lines: bytes, has_own_progress: bool) -> None:
        log.write(redact_bytes(lines))
        log.flush()  # on a full disk, an unbuffered file would drop the rest without a word
        if self.show_output and lines:
            self.log.emit(Event(event="output", step=job.step, text=lines.decode(errors="replace")))
        if not has_own_progress and (percent := percent_in(lines)) is not None:
            self.log.emit(Event(event="progress", step=job.step, done=percent, total=100, unit="%"))

    def _take_messages(self, job: Job, inbox: IO[bytes], outcome: Outcome, rewrite: Callable[[bytes], bytes]) -> None:
        for message, value in read_messages(inbox):
            outcome.take(message, value)
            if message == "note":
                self.log.emit(Event(event="note", step=job.step, text=str(value)))
            elif message == "warning":
                self.log.emit(Event(event="warning", step=job.step, text=str(value)))
            elif message == "failure":
                output = redact_bytes(rewrite(os.fsencode(value)))
                self.log.emit(Event(event="failing", step=job.step, text=output.decode(errors="replace")))
            elif message == "stage":
                self.log.emit(Event(event="progress", step=job.step, stage=value["name"]))
            elif message == "progress":
                self.log.emit(Event(event="progress", step=job.step) | value)


def _now() -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %z")


def _header(job: Job, kind: Kind) -> str:
    command = kind.describe(job.spec) or f"{job.module.rpartition('.')[2]} {json.dumps(job.spec)}"
    env = [f"env:     {name}={shown_value(name, value)}" for name, value in sorted(job.env.items())]
    lines = [f"step:    {job.step}", f"command: {command}", f"folder:  {job.cwd}", *env]
    lines += [*(f"source:  {path}" for path in job.activate), f"started: {_now()}"]
    return "".join("# " + line.replace("\n", "\n#   ") + "\n" for line in lines)
