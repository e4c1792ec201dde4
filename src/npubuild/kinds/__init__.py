"""The step kinds. Each module here is one, but for `base` and those whose names begin with `_`.

The YAML key is the module's name, and `KIND` in it is the kind.

Every run loads these modules, so each imports what only its action needs inside `perform`.
"""

import importlib
import os
from functools import cache

from npubuild.kinds.base import Kind


@cache
def all_kinds() -> dict[str, Kind]:
    files = sorted(name for name in os.listdir(os.path.dirname(__file__)) if name.endswith(".py"))
    names = [name.removesuffix(".py") for name in files if name != "base.py" and not name.startswith("_")]
    return {name: importlib.import_module(f"{__name__}.{name}").KIND for name in names}


def kind_named(name: str) -> Kind:
    return all_kinds()[name]
