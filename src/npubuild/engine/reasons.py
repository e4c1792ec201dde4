"""Says in words why a step runs."""

import re

from npubuild.engine.records import Inputs
from npubuild.errors import some_of
from npubuild.kinds.base import Reading

NOT_RUN_YET = "it has not run yet"
FORGOTTEN = "it was forgotten"
LOCK_IS_GONE = "npubuild.lock was deleted"
UNFINISHED = "it did not finish"
_HASH_LENGTH = 64
_FIXED_WORDING = {
    "definition": "its definition changed",
    "script": "its script changed",
    "sources": "the sources changed",
}


def changed_inputs(old: Inputs, new: Inputs, sources: Reading | None = None) -> list[str]:
    found = []
    for key in sorted(old.keys() | new.keys()):
        if old.get(key) == new.get(key):
            continue
        before, after = old.get(key, ""), new.get(key, "")
        name = key.rpartition("/")[2]  # an artifact's inputs start with the step
        if name == "sources" and sources and (files := sources.changed()):
            found.append(f"{some_of(files, 1)} changed")
        elif name in _FIXED_WORDING:
            found.append(_FIXED_WORDING[name])
        elif _HASH_LENGTH in (len(before), len(after)):
            found.append(f"{name.removeprefix('needs.').removeprefix('file.')} changed")
        else:
            found.append(f"{name.removeprefix('settings.')}: {_short(before)} -> {_short(after)}")
    return list(dict.fromkeys(found))


def _short(value: str) -> str:
    return re.sub(r"\b([0-9a-f]{12})[0-9a-f]{28,}\b", r"\1", value) or "none"
