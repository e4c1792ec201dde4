"""The one error that users are meant to see."""

from collections.abc import Iterable, Sequence

# The share of two names that must be the same.
_NEAR = 0.75
_MOST_LISTED = 30


class Problem(Exception):
    """What went wrong, where, and what to do about it."""

    def __init__(self, what: str, *, where: object = "", fix: str = "") -> None:
        super().__init__(what)
        self.what, self.where, self.fix = what, str(where), fix

    def __str__(self) -> str:
        head = f"{self.where}: {self.what}" if self.where else self.what
        return f"{head}\n{self.fix}" if self.fix else head


def unknown(kind: str, name: str, known: Iterable[str], where: object = "", fix_if_many: str = "") -> Problem:
    import difflib

    names = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), names, n=1, cutoff=_NEAR)
    nearest += [other for other in names if sorted(other) == sorted(name)]  # two letters have changed places
    if nearest:
        fix = f"Did you mean '{nearest[0]}'?"
    elif len(names) <= _MOST_LISTED:
        fix = f"Use one of: {', '.join(names) or '(there are none)'}."
    else:
        fix = fix_if_many or f"Use one of: {some_of(names, _MOST_LISTED)}."
    return Problem(f"unknown {kind} '{name}'", where=where, fix=fix)


def some_of(names: Sequence[str], most: int = 5, separator: str = ", ") -> str:
    """A list for a message, cut short if it is long."""
    shown = separator.join(names[:most])
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown
