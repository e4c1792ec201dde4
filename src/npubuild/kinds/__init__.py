"""Holds the step kinds. Each module here is one, except those whose names begin with `base` or `_`.

The YAML key is the module's name, and `KIND` in it is the kind.

Every run loads these modules, so each imports what only its action needs inside `perform`.
"""

import importlib
import os
from functools import cache

from npubuild.kinds.base import Kind
from npubuild.kinds.base_fetching import FetchingKind


@cache
def all_kinds() -> dict[str, Kind]:
    files = sorted(name for name in os.listdir(os.path.dirname(__file__)) if name.endswith(".py"))
    names = [name.removesuffix(".py") for name in files if not name.startswith(("base", "_"))]
    return {name: importlib.import_module(f"{__name__}.{name}").KIND for name in names}


def kind_named(name: str) -> Kind:
    return all_kinds()[name]


def follows_upstream(name: str) -> bool:
    """Tell whether `update` moves the pin of a step of this kind."""
    kind = kind_named(name)
    return isinstance(kind, FetchingKind) and kind.follows_upstream
