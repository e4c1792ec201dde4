"""Shows a run as it happens: bars on a terminal, plain lines and a heartbeat on a pipe."""

import sys
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

from npubuild.engine.events import Event
from npubuild.engine.reasons import NOT_RUN_YET
from npubuild.report import text

if TYPE_CHECKING:
    from tqdm import tqdm

HEARTBEAT_SECONDS = 30.0
_RECOVERIES = {
    "halve_jobs": "a compiler was killed for memory; going on with jobs={jobs}",
    "retry": "network fault; trying again",
}
_BAR_FORMATS = {
    "": "{desc} {elapsed}",
    "%": "{desc} {percentage:3.0f}%|{bar}| {elapsed}",
    "B": "{desc} {percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt} {rate_fmt}",
}


class Console:
    def __init__(self, language: str, heartbeat: float = HEARTBEAT_SECONDS) -> None:
        self._language = language
        self._on_terminal = sys.stdout.isatty()
        self._running: dict[str, Event] = {}
        self._bars: dict[str, tqdm[NoReturn]] = {}
        self._percents: dict[str, int] = {}
        # The step that first failed with each error.
        self._errors: dict[tuple[str, ...], str] = {}
        self._mutex, self._closed = threading.RLock(), threading.Event()
        threading.Thread(target=self._tick, args=(0.5 if self._on_terminal else heartbeat,), daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def __call__(self, event: Event) -> None:
        # A terminal that has hung up must not take the bookkeeping down with it.
        with self._mutex, suppress(OSError):
            step, kind = event.get("step", ""), event["event"]
            if kind == "start":
                self._start(step, event)
            elif kind == "progress":
                self._progress(step, event)
            elif kind == "end":
                self._end(step, event)
            elif kind == "heal":
                self._say("retry", step, _RECOVERIES[event["heal"]].format(**event))
            elif kind in ("note", "warning"):
                self._say(kind, step, event["text"])
            elif kind == "output":
                self._print(event["text"].removesuffix("\n"))

    def _print(self, line: str) -> None:
        if self._on_terminal:
            line = "\r" + line  # closing any bar but the top one leaves the cursor in mid-line
        if self._bars:
            type(next(iter(self._bars.values()))).write(line, file=sys.stdout)
        else:
            print(line, flush=True)

    def _say(self, word: str, step: str, rest: str) -> None:
        self._print(text.table([(word.ljust(7), step.ljust(18), rest)]))

    def _start(self, step: str, event: Event) -> None:
        self._running[step] = event
        details = [reason for reason in event["reasons"] if reason != NOT_RUN_YET][:2]
        if event.get("jobs"):
            details.append(f"jobs={event['jobs']}")
        if details:
            self._say("start", step, f"{event['doc']} ({'; '.join(details)})")
        elif not self._on_terminal:
            self._say("start", step, event["doc"])
        if self._on_terminal and step not in self._bars:
            from tqdm import tqdm

            tqdm.set_lock(threading.RLock())  # the default is a semaphore, which kill -9 would leak
            options = {"leave": False, "dynamic_ncols": True, "unit": "B", "unit_scale": True}
            self._bars[step] = tqdm(
                desc=f"running  {step:18} ", bar_format=_BAR_FORMATS[""], file=sys.stdout, **options
            )  # type: ignore[call-overload]

    def _progress(self, step: str, event: Event) -> None:
        if event["total"]:
            self._percents[step] = 100 * event["done"] // event["total"]
            if (bar := self._bars.get(step)) is not None:
                bar.total, bar.n, bar.bar_format = event["total"], event["done"], _BAR_FORMATS[event["unit"]]

    def _end(self, step: str, event: Event) -> None:
        doc = self._running.pop(step, {}).get("doc", "")
        if (bar := self._bars.pop(step, None)) is not None:
            bar.close()
        verdict, took = event["verdict"], text.duration(event["seconds"])
        if verdict != "failed":
            detail = event.get("reason") or f"{took:>6}  {doc if self._on_terminal else ''}"
            self._say("stopped" if verdict == "interrupted" else verdict, step, detail)
            return
        status = f", exit status {event['status']}" if event.get("status") else ""
        self._say("FAILED", step, f"after {took}{status}")
        lines = text.explanation(event, self._language, event.get("problem", ""))
        error = tuple(event.get("first_error", ())[-1:])
        if error and self._errors.setdefault(error, step) != step:
            lines = [f"The error is the same as in {self._errors[error]}."]
        if "log" in event:
            lines.append(f"Log: {text.near(event['log'])}")
        self._print("\n".join(["", *lines, ""]))
        if self._running:
            self._print(f"Letting {', '.join(self._running)} finish; Ctrl-C stops that and keeps the work so far.")

    def _tick(self, seconds: float) -> None:
        while not self._closed.wait(seconds):
            with self._mutex, suppress(OSError):
                for step, event in self._running.items():
                    if step in self._bars:
                        self._bars[step].refresh()
                        continue
                    percent = f" {self._percents[step]}%" if step in self._percents else ""
                    self._say("running", step, text.duration(time.time() - event["time"]) + percent)
