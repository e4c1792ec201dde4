"""How a run is to go, apart from the settings, which decide what it builds."""

from collections.abc import Collection
from typing import NamedTuple

from npubuild.session.holding import Say

DEFAULT_STEPS_AT_ONCE = 8


class RunOptions(NamedTuple):
    # The command as the user typed it, and where lines for the user go.
    command: str
    say: Say
    steps_at_once: int = DEFAULT_STEPS_AT_ONCE
    # Run every step, also one that is up to date.
    always: bool = False
    keep_going: bool = False
    show_output: bool = False
    # The steps that resolve their pins again.
    refresh: Collection[str] = ()
