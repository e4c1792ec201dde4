"""Brings a finished build up to date without its script, by repeating those of its stages that an edit reaches."""

from collections.abc import Collection
from pathlib import Path

from npubuild.core.files import remove
from npubuild.stages.record import Record
from npubuild.stages.reuse import Result, Stage, Stages
from npubuild.stages.states import FOLDER, Seen
from npubuild.stages.watch import Watcher


class NeedsScript(Exception):
    """Says why there is no shorter path."""


class Repeater(Stages):
    def __init__(self, watcher: Watcher, salt: object, earlier: Record, changed: Collection[str]) -> None:
        """`changed` are the observations that the edits have changed."""
        super().__init__(watcher, salt, cache=None)
        self._earlier, self._changed = earlier, changed
        for result in (*earlier["stages"].values(), earlier["script"]):
            self._require_repeatable(result)

    def has_changed(self, name: str) -> bool:
        left = self._earlier["left"]
        return name in self._changed or (name in left and self._states.of(name) != left[name])

    def require_the_same_end(self) -> None:
        """After the last stage: the script would have gone on as it did before."""
        self._require_repeatable(self._earlier["script"])
        if self.results.keys() != self._earlier["stages"].keys():
            raise NeedsScript("the build has other stages than before")

    def _first_change(self, result: Result) -> str:
        """The path for which the stage must run again, if there is one."""
        name = next(filter(self.has_changed, (*result["saw"], *result["made"])), "")
        return name and (name[1:].removeprefix(self._states.tree_name) or ".")

    def _require_repeatable(self, result: Result) -> None:
        if not result["may_repeat"] and (path := self._first_change(result)):
            raise NeedsScript(f"{path} has changed, which {result['name']} saw")

    def run(self, stage: Stage) -> tuple[int, bytes]:
        with self._mutex:
            key = self._next_key(stage)
        if key not in self._earlier["stages"]:
            raise NeedsScript(f"the last build did not run this command for {stage.name}")
        earlier = self._earlier["stages"][key]
        if not (path := self._first_change(earlier)):
            print(f"up to date: {stage.name} (all that it read is unchanged)\n", end="", flush=True)
            with self._mutex:
                self.results[key] = earlier
            return 0, b""
        self._require_repeatable(earlier)
        print(f"running {stage.name}, since {path} has changed\n", end="", flush=True)
        # It found none of these when it ran, and so it must now.
        for name in _files_among(earlier["made"]):
            remove(Path(self._states.local(name[1:])))
        done = self._execute(stage)
        is_alike = _files_among(done.trace.made) == _files_among(earlier["made"])
        if not done.status and (done.trace.overwrites or done.trace.blind or not is_alike):
            raise NeedsScript(f"{stage.name} has written other files than before")
        self.note(stage, done.trace)
        return done.status, done.output


def _files_among(made: Seen) -> set[str]:
    return {name for name, state in made.items() if state != FOLDER}
