"""Defines the arguments and the findings of a check."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from npubuild.core import Problem, document, msg
from npubuild.core.document import Data

Level = Literal["ok", "warning", "problem"]


class Finding(NamedTuple):
    subject: str
    level: Level
    text: str
    fix: str = ""
    # The name for ignore_checks=.
    check: str = ""
    # What to tell a person who is about to wait for a long compile.
    tip: str = ""


class Arguments:
    """Holds what the recipes have written after a check's name. A wrong shape is refused with its file and line."""

    def __init__(self, name: str) -> None:
        self._what = msg("the check '{0}'", name)
        self._items: list[tuple[Data, str]] = []

    def add(self, value: Data, place: str) -> None:
        items = value if isinstance(value, list) else [value]
        self._items += [(item, place) for item in items if item]

    def texts(self) -> list[str]:
        return [self._text(item, place) for item, place in self._items]

    def numbers(self) -> list[float]:
        return [document.number(text, self._what) for text in self.texts()]

    def mappings(self, *keys: str) -> list[dict[str, str]]:
        """Return the arguments as mappings, each of which must have text under all these keys."""
        for item, place in self._items:
            if not isinstance(item, dict) or not all(isinstance(item.get(key), str) for key in keys):
                fix = msg("Write it as a list of items with {0}.", " and ".join(keys))
                raise Problem(msg("{0} has an item of the wrong shape", self._what), where=place, fix=fix)
        return [item for item, _ in self._items]

    def _text(self, item: Data, place: str) -> str:
        if isinstance(item, dict):
            fix = msg("Write one value, or a list of them.")
            raise Problem(msg("{0} takes plain values", self._what), where=place, fix=fix)
        return document.located(str(item), place)


Check = Callable[[Arguments], Iterable[Finding]]
