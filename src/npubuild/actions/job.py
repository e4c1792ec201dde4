"""What a worker is given."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from npubuild.errors import Problem

JOB_SETTINGS = ("mirrors", "git_mirrors", "pip_index", "host_root", "locked", "bundle")
JOB_FACTS = ("arch", "fetch_only")
_STARTED_WITH = dict(os.environ)


class Job(NamedTuple):
    step: str
    kind: str
    spec: Any
    cwd: str
    env: dict[str, str]
    cache: str
    state: str
    settings: dict[str, Any]
    target: dict[str, Any]
    refresh: bool = False
    # What the lock, or else the last record, has for this step.
    pin: Mapping[str, Any] = {}
    # A folder of npubuild's own, in which files that were being written when the step was stopped are deleted.
    scratch: str = ""
    # A file to touch for as long as the step lives.
    pulse: str = ""

    def require_network(self, what: str) -> None:
        if self.settings["bundle"]:
            fix = "Make the bundle again with these settings, or go online with bundle=."
            raise Problem(f"the bundle does not hold {what}", where=self.settings["bundle"], fix=fix)

    def require_unlocked(self, what: str) -> None:
        if self.settings["locked"]:
            raise Problem(f"locked=true, but the lock has no pin for {what}", fix="Run without locked=true to add it.")


def as_user(*names: str) -> dict[str, str]:
    """The step's environment with the user's own home, where pip and git find their settings and logins."""
    return {**os.environ, **{name: _STARTED_WITH[name] for name in ("HOME", *names) if name in _STARTED_WITH}}


@contextmanager
def users_environment() -> Iterator[None]:
    """For finding and probing a program as the user's own shell would."""
    own = dict(os.environ)
    os.environ.update(_STARTED_WITH)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(own)


def with_mirrors(urls: Sequence[str], mirrors: Sequence[str]) -> list[str]:
    """Where to look, in turn. FROM=TO replaces the start of a URL; a bare BASE holds the file by its name."""
    found = []
    for mirror in mirrors:
        rewrite = re.fullmatch(r"([^?=]+)=(.+)", mirror)
        for url in urls:
            if not rewrite:
                found.append(f"{mirror.rstrip('/')}/{url.rstrip('/').rpartition('/')[2]}")
            elif url.startswith(rewrite[1]):
                found.append(rewrite[2] + url.removeprefix(rewrite[1]))
    return list(dict.fromkeys([*found, *urls]))
