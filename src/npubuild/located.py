"""Values from a file that a person wrote. Each knows its file and line."""

from typing import Any, TypeAlias

# A value from YAML or JSON whose shape has not been checked, or a template's result.
Data: TypeAlias = Any


class Text(str):
    where = ""


class Items(list[Data]):
    where = ""


class Fields(dict[str, Data]):
    where = ""


def where(value: object) -> str:
    return getattr(value, "where", "")


def located(value: str, place: str) -> Text:
    result = Text(value)
    result.where = place
    return result
