"""Checks that JSON has the shape of a type, so that stored state is checked once, where it is read."""

import types
import typing
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any


def fits(value: object, shape: Any) -> bool:
    """`shape` is made of TypedDicts, mappings, lists, unions, literals and plain types."""
    if shape is Any:
        return True
    if shape is float:
        return isinstance(value, int | float)
    origin, arguments = _parts(shape)
    if origin is None:
        return _fits_fields(value, shape) if typing.is_typeddict(shape) else isinstance(value, shape)
    if origin in (typing.Union, types.UnionType):
        return any(fits(value, each) for each in arguments)
    if origin is typing.Literal:
        return value in arguments
    if origin in (dict, Mapping):
        return isinstance(value, dict) and _all_fit(list(value.values()), arguments[1])
    if origin in (list, Sequence):
        return isinstance(value, list) and _all_fit(value, arguments[0])
    raise TypeError(f"{shape} is not a shape of JSON")


@cache
def _parts(shape: Any) -> tuple[Any, tuple[Any, ...]]:
    return typing.get_origin(shape), typing.get_args(shape)


def _all_fit(values: list[object], shape: Any) -> bool:
    if shape is str:  # the listing of a source tree has thousands
        return set(map(type, values)) <= {str}
    return all(fits(value, shape) for value in values)


def _fits_fields(value: object, shape: Any) -> bool:
    if not isinstance(value, dict) or not value.keys() >= shape.__required_keys__:
        return False
    return all(fits(value[name], field) for name, field in shape.__annotations__.items() if name in value)
