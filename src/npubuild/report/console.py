"""Shows a run as it happens: bars on a terminal, and on a pipe plain lines, with one now and then for a long step."""

import io
import queue
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

from npubuild.core import msg
from npubuild.core.messages import shown
from npubuild.diagnose.explain import explain
from npubuild.engine.events import Event
from npubuild.engine.reasons import NOT_RUN_YET
from npubuild.report import text
from npubuild.report.progress import Activity

if TYPE_CHECKING:
    from tqdm import tqdm

HEARTBEAT_SECONDS = 30.0
_REDRAW_SECONDS = 0.5
_MAX_WAITING_OUTPUT = 1000
_GRACE_SECONDS = 2
WORDS = {
    "start": msg("start"),
    "running": msg("running"),
    "done": msg("done"),
    "cached": msg("cached"),
    "skipped": msg("skipped"),
    "retry": msg("retry"),
    "note": msg("note"),
    "warning": msg("warning"),
    "interrupted": msg("stopped"),
    "failed": msg("FAILED"),
}


class Console:
    """Prints from its own thread, so that a terminal that has stopped reading does not stop the build."""

    def __init__(self, activities: Callable[[], list[Activity]], heartbeat: float = HEARTBEAT_SECONDS) -> None:
        self._activities = activities
        self._on_terminal = sys.stdout.isatty()
        self._pause = _REDRAW_SECONDS if self._on_terminal else heartbeat
        self._running: dict[str, Event] = {}
        self._bars: dict[str, tqdm[NoReturn]] = {}
        # The step that first failed with each error.
        self._errors: dict[tuple[str, ...], str] = {}
        # The failures that are not shown yet, of steps that still run.
        self._failing: dict[str, Event] = {}
        self._events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write_until_closed, daemon=True)
        self._writer.start()

    def __call__(self, event: Event) -> None:
        while event["event"] == "output" and self._events.qsize() > _MAX_WAITING_OUTPUT and self._writer.is_alive():
            time.sleep(0.01)
        if event["event"] != "progress":
            self._events.put(event)

    def close(self) -> None:
        self._events.put(None)
        self._writer.join()

    def _write_until_closed(self) -> None:
        next_tick = time.monotonic() + self._pause
        while True:
            with suppress(queue.Empty, OSError):
                event = self._events.get(timeout=min(max(next_tick - time.monotonic(), 0), _REDRAW_SECONDS))
                if event is None:
                    break
                self._show(event)
            if self._events.empty():  # otherwise the step's end may be waiting there
                with suppress(OSError):
                    self._show_failing()
            if time.monotonic() >= next_tick:
                next_tick = time.monotonic() + self._pause
                with suppress(OSError):
                    self._tick()
        with suppress(OSError):
            for bar in self._bars.values():
                bar.close()

    def _show(self, event: Event) -> None:
        step, kind = event.get("step", ""), event["event"]
        if kind == "start":
            self._start(step, event)
        elif kind == "end":
            self._end(step, event)
        elif kind == "heal":
            self._failing.pop(step, None)
            self._say("retry", step, _recovery(event))
        elif kind in ("note", "warning"):
            first, *more = shown(event["text"]).split("\n")
            self._say(kind, step, first)
            if more:  # such as a traceback, whose lines must stay as they are
                self._print("\n".join(more))
        elif kind == "output":
            self._print(event["text"].removesuffix("\n"))
        elif kind == "failing":
            self._failing.setdefault(step, event)

    def _show_failing(self) -> None:
        """Show the error of a step that goes on after it. One that ends at once shows it then."""
        for step, event in list(self._failing.items()):
            if time.time() > event["time"] + _GRACE_SECONDS:
                del self._failing[step]
                self._say("warning", step, msg("a part has failed. Those that are running will finish first"))
                lines = text.labelled(msg("First error"), _first_error_in(event["text"]))
                self._print("\n".join([*lines, shown(msg("Ctrl-C stops them, and keeps the work so far."))]))

    def _print(self, message: str) -> None:
        line = shown(message)
        if self._on_terminal:
            line = "\r" + line  # closing any bar but the top one leaves the cursor in mid-line
        if self._bars:
            with type(next(iter(self._bars.values()))).external_write_mode(file=sys.stdout):
                text.say(line)
        else:
            text.say(line)

    def _say(self, word: str, step: str, rest: str) -> None:
        self._print(text.table([(WORDS[word], step, rest)], least=(7, 18)))

    def _start(self, step: str, event: Event) -> None:
        self._running[step] = event
        details = [shown(reason) for reason in event["reasons"] if reason != NOT_RUN_YET][:2]
        if event.get("jobs"):
            details.append(f"jobs={event['jobs']}")
        line = f"{text.place(event.get('number', 0), event.get('of', 0))}{shown(event['doc'])}"
        if details:
            self._say("start", step, f"{line} ({'; '.join(details)})")
        elif not self._on_terminal:
            self._say("start", step, line)

    def _end(self, step: str, event: Event) -> None:
        self._failing.pop(step, None)
        doc = shown(self._running.pop(step, {}).get("doc", ""))
        if (bar := self._bars.pop(step, None)) is not None:
            bar.close()
        verdict, took = event["verdict"], text.duration(event["seconds"])
        if verdict != "failed":
            self._say(verdict, step, event.get("reason") or f"{took:>6}  {doc if self._on_terminal else ''}")
            return
        if event.get("status"):
            self._say(verdict, step, msg("after {0}, exit status {1}", took, event["status"]))
        else:
            self._say(verdict, step, msg("after {0}", took))
        lines = text.explanation(event, event.get("problem", ""))
        error = tuple(event.get("first_error", ())[-1:])
        if error and self._errors.setdefault(error, step) != step:
            lines = [shown(msg("The error is the same as in {0}.", self._errors[error]))]
        if "log" in event:
            lines.append(shown(msg("Log: {0}", text.near(event["log"]))))
        self._print("\n".join(["", *lines, ""]))
        if self._running:
            others = ", ".join(self._running)
            self._print(msg("Letting {0} finish; Ctrl-C stops that and keeps the work so far.", others))

    def _tick(self) -> None:
        for activity in self._activities():
            if activity["step"] not in self._running:
                continue
            if self._on_terminal:
                self._draw(activity)
            else:
                self._say("running", activity["step"], text.activity(activity))

    def _draw(self, activity: Activity) -> None:
        from tqdm import tqdm

        step = activity["step"]
        if step not in self._bars:
            tqdm.set_lock(threading.RLock())  # the default is a semaphore, which kill -9 would leak
            self._bars[step] = tqdm(bar_format=" ", file=sys.stdout, leave=False, dynamic_ncols=True)
        bar = self._bars[step]
        start = f"{text.place(activity['number'], activity['of'])}{step}"
        bar.desc = " ".join(filter(None, [start, shown(activity["stage"]), text.amount(activity)]))
        bar.total, bar.n = 1, activity["share"]
        bar.unit = f"{text.times(activity)} {text.working_on(activity)}".strip()
        bar.bar_format = "{desc} {percentage:3.0f}%|{bar:10}| {unit}" if activity["total"] else "{desc}  {unit}"
        bar.refresh()


def _first_error_in(output: str) -> list[str]:
    found = explain(io.BytesIO(output.encode()), [])
    return found.get("first_error") or found.get("last_lines", [])


def _recovery(event: Event) -> str:
    if event["heal"] == "halve_jobs":
        return msg("a compiler was killed for memory; going on with jobs={0}", event["jobs"])
    return msg("network fault; trying again")
