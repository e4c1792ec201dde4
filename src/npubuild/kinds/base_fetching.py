"""Defines what npubuild asks of a kind that has a pin in the lock."""

from typing import NamedTuple

from npubuild.core.job import Pin
from npubuild.kinds.base import Kind, StepView


class Source(NamedTuple):
    """Names a place that a step fetches from, and the setting for its mirror."""

    url: str
    setting: str
    is_git: bool = False


class Part(NamedTuple):
    """Holds one line of a product's bill of materials."""

    role: str
    name: str
    version: str = ""
    sha256: str = ""
    url: str = ""


class PinnedKind(Kind):
    """Has a pin in the lock. `perform` reports it with `step.tell("pin", ...)`."""

    def parts_in(self, pin: Pin) -> list[Part]:
        """List the files and packages that a pin names, for the bill of materials."""
        return []


class FetchingKind(PinnedKind):
    """Resolves a pin, fetches it into the cache, and then works offline."""

    # Whether `update` moves its pin.
    follows_upstream = False
    # Whether the manifest lists its published values beside its pin.
    lists_values = True

    def cache_entries(self, pin: Pin) -> list[str]:
        """List a pin's cache entries, as paths from the cache's top. A bundle holds these."""
        raise NotImplementedError

    def sources(self, view: StepView) -> list[Source]:
        """List the places that `doctor --network` tries to reach."""
        raise NotImplementedError

    def commits_in(self, pin: Pin) -> dict[str, str]:
        """Map the path of each cloned repository to its commit."""
        return {}
