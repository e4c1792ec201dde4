"""Defines the job that a step's process is given."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from npubuild.core.errors import Problem
from npubuild.core.messages import msg

# What a step resolved to, as it stands in the lock. Each kind has a type of its own for it.
Pin = Mapping[str, object]


class Job(NamedTuple):
    """Describes one run of a step to the step's process, which gets it as JSON."""

    step: str
    # The module whose `KIND` does the work.
    module: str
    # What that kind's `resolve` returned.
    spec: Any
    cwd: str
    env: dict[str, str]
    cache: str
    state: str
    arch: str
    # True while a bundle is made: fetch, and change nothing on this machine.
    fetch_only: bool
    mirrors: list[str]
    git_mirrors: list[str]
    pip_index: str
    host_root: str
    locked: bool
    bundle: str
    # True under `update`: resolve the pin again.
    refresh: bool = False
    # The lock's pin for this step comes first, then those that it had before.
    pins: Sequence[Pin] = ()
    # A folder of npubuild's own. If the step is stopped, the files that it was writing there are deleted.
    scratch: str = ""
    # Files for bash to source. The step has the environment that they leave.
    activate: Sequence[str] = ()

    @property
    def pin(self) -> Pin:
        return self.pins[0] if self.pins else {}

    def pin_for(self, request: Mapping[str, object]) -> Pin | None:
        """Return the pin that answers a request, unless it must be resolved again."""
        if self.refresh:
            return None
        allowed = self.pins[:1] if self.locked else self.pins
        for pin in allowed:
            if all(pin.get(key) == value for key, value in request.items()):
                return pin
        return None

    def require_network(self, what: str) -> None:
        if self.bundle:
            fix = msg("Make the bundle again with these settings, or go online with bundle=.")
            raise Problem(msg("the bundle does not hold {0}", what), where=self.bundle, fix=fix)

    def require_unlocked(self, what: str) -> None:
        if self.locked:
            fix = msg("Run without locked=true to add it.")
            raise Problem(msg("locked=true, but the lock has no pin for {0}", what), fix=fix)
