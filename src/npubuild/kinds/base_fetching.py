"""What npubuild asks of a kind that has a pin in the lock."""

from typing import NamedTuple

from npubuild.core.job import Pin
from npubuild.kinds.base import Kind, StepView


class Source(NamedTuple):
    """A place that a step fetches from, and the setting that names a mirror for it."""

    url: str
    setting: str
    is_git: bool = False


class Part(NamedTuple):
    """One line of a product's bill of materials."""

    role: str
    name: str
    version: str = ""
    sha256: str = ""
    url: str = ""


class PinnedKind(Kind):
    """`perform` reports its pin with `step.tell("pin", ...)`."""

    def parts_in(self, pin: Pin) -> list[Part]:
        """The files and packages that a pin names, for the bill of materials."""
        return []


class FetchingKind(PinnedKind):
    """It resolves a pin, puts that into the cache, and then works offline."""

    # Whether `update` moves its pin.
    follows_upstream = False
    # Whether the manifest lists its published values beside its pin.
    lists_values = True

    def cache_entries(self, pin: Pin) -> list[str]:
        """What a pin keeps in the cache, as paths from the cache's top. A bundle holds these."""
        raise NotImplementedError

    def sources(self, view: StepView) -> list[Source]:
        """For `doctor --network`."""
        raise NotImplementedError

    def commits_in(self, pin: Pin) -> dict[str, str]:
        """For a kind that clones: the commit of each repository, by its path."""
        return {}
