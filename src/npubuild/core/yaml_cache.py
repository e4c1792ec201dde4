"""Remembers parsed YAML files. Loading the parser and running it would be a tenth of a run with nothing to do."""

from pathlib import Path

from npubuild import VERSION
from npubuild.core import document
from npubuild.core.document import Data, Fields, Items, Text
from npubuild.core.files import sha256_of
from npubuild.core.store import memoised

# A value as JSON: its line, its type's name, and its text or its parts.
_Packed = tuple[str, str, Data]


def load(path: Path, state: Path | None) -> Data:
    """Load a YAML file through a cache in the workspace's `state` folder. The file must hold no credential."""
    if state is None or not state.is_dir() or path.stat().st_size > document.MAX_BYTES:
        return document.load(path)
    source = f"{VERSION} {sha256_of(path)}"
    return _unpack(memoised(state / "yaml.json", str(path), source, lambda: _pack(document.load(path))), str(path))


def _pack(value: Data) -> _Packed:
    line = value.where.rpartition(":")[2]
    if isinstance(value, dict):
        return line, "mapping", [(_pack(key), _pack(item)) for key, item in value.items()]
    if isinstance(value, list):
        return line, "list", [_pack(item) for item in value]
    return line, "text", value


def _unpack(packed: _Packed, path: str) -> Data:
    line, shape, content = packed
    value: Text | Items | Fields
    if shape == "text":
        value = Text(content)
    elif shape == "list":
        value = Items([_unpack(item, path) for item in content])
    else:
        value = Fields({_unpack(key, path): _unpack(item, path) for key, item in content})
    value.where = f"{path}:{line}"
    return value
