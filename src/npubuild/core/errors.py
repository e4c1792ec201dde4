"""Defines the one error that users are meant to see."""

from collections.abc import Iterable, Sequence

from npubuild.core.messages import joined, msg

# The share of two names that must be the same.
_NEAR = 0.75
_MOST_LISTED = 30


class Problem(Exception):
    """Says what went wrong, where, and what to do about it."""

    def __init__(self, what: str, *, where: object = "", fix: str = "") -> None:
        super().__init__(what)
        self.what, self.where, self.fix = what, str(where), fix

    def __str__(self) -> str:
        head = joined(": ", [self.where, self.what]) if self.where else self.what
        return joined("\n", [head, self.fix]) if self.fix else head


def unknown(kind: str, name: str, known: Iterable[str], where: object = "", fix_if_many: str = "") -> Problem:
    import difflib

    names = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), names, n=1, cutoff=_NEAR)
    nearest += [other for other in names if sorted(other) == sorted(name)]  # two letters have changed places
    if nearest:
        fix = msg("Did you mean '{0}'?", nearest[0])
    elif len(names) <= _MOST_LISTED:
        fix = msg("Use one of: {0}.", ", ".join(names) or msg("(there are none)"))
    else:
        fix = fix_if_many or msg("Use one of: {0}.", some_of(names, _MOST_LISTED))
    return Problem(msg("unknown {0} '{1}'", kind, name), where=where, fix=fix)


def some_of(names: Sequence[str], most: int = 5, separator: str = ", ") -> str:
    """Join names for a message, and cut the list short if it is long."""
    shown = joined(separator, names[:most])
    return msg("{0} and {1} more", shown, len(names) - most) if len(names) > most else shown


def describe_bug(error: BaseException) -> str:
    """Describe an unexpected exception for a warning, with its traceback."""
    import traceback

    frames = "".join(traceback.format_exception(error)).rstrip()
    return msg("this is a bug in npubuild; please report it, with `{program} support`:\n{0}", frames)
