"""Translates the console's messages into the reader's language.

A `Message` is English text, as logs and JSON need it. It also keeps its template and its arguments, so gettext can
translate it when it is shown. Any other text, such as a path or a user's own words, is never changed.
"""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

if TYPE_CHECKING:
    import gettext

LANGUAGES = ("en", "zh")
# The key under which a JSON object has the templates of its messages.
_TEMPLATES = "templates"

Value = TypeVar("Value")


class Message(str):
    template: str
    arguments: tuple[str, ...]

    def __str__(self) -> str:
        return self  # so that `str(value)` does not lose the template


def msg(template: str, *arguments: object) -> str:
    """Create a message. {0}, {1} and so on are the arguments, and {program} is the command as the person types it."""
    texts = tuple(map(str, arguments))
    message = Message(template.format(*texts, program="npubuild"))
    message.template, message.arguments = template, texts
    return message


def joined(separator: str, parts: Iterable[object]) -> str:
    """Join texts like `separator.join`, so that each part can still be translated."""
    arguments = list(parts)
    template = separator.join(["{}"] * len(arguments))
    return msg(template, *arguments)


def as_template(text: str, is_own: bool = True) -> str:
    """Turn a text from a YAML file into a template. Only in npubuild's own files does a command get {program}."""
    template = text.replace("{", "{{").replace("}", "}}")
    return (
        re.sub(r"(?<=`)npubuild |npubuild (?=system|forget|exec|build_)", "{program} ", template)
        if is_own
        else template
    )


class Reader:
    # Empty leaves it to the locale.
    language = ""
    program = "npubuild"
    # For templates that bring their own Chinese, as those of failure rules do.
    chinese: dict[str, str] = {}


def shown(text: str) -> str:
    if not isinstance(text, Message):
        return text
    template = text.template
    locale = next(filter(None, map(os.environ.get, ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))), "")
    if template and (Reader.language or locale).startswith("zh"):
        template = Reader.chinese.get(template) or _catalogue().gettext(template)
    return template.format(*map(shown, text.arguments), program=Reader.program)


@cache
def _catalogue() -> "gettext.NullTranslations":
    import gettext

    return gettext.translation("npubuild", Path(__file__).parents[1] / "locale", ["zh_CN"])


def map_texts(value: Value, change: Callable[[str], str]) -> Value:
    """Copy JSON data, and change each text in it. A message stays a message if only its arguments change."""
    if isinstance(value, dict):
        return cast(Value, {key: map_texts(item, change) for key, item in value.items()})
    if isinstance(value, list):
        return cast(Value, [map_texts(item, change) for item in value])
    if isinstance(value, Message):
        whole, by_parts = change(value), msg(value.template, *map_texts(list(value.arguments), change))
        return cast(Value, by_parts if by_parts == whole else whole)
    if isinstance(value, str):
        return cast(Value, change(str(value)))
    return value


def with_templates(data: Mapping[str, object]) -> dict[str, object]:
    """Add the templates of a JSON object's messages, so that another process can translate them."""
    templates = {}

    def note(text: str) -> str:
        if isinstance(text, Message):
            templates[text] = [text.template, *text.arguments]
        return text

    found = map_texts(dict(data), note)
    return found | {_TEMPLATES: templates} if templates else found


def with_messages(data: Value) -> Value:
    """Restore the messages in an object that `with_templates` has made."""
    templates: Any = data.pop(_TEMPLATES, None) if isinstance(data, dict) else None

    def restored(text: str) -> str:
        try:
            template, *arguments = templates[text]
            return msg(template, *(each if each == text else restored(each) for each in arguments))
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError):  # plain text, or a damaged file
            return text

    return map_texts(data, restored) if templates else data
