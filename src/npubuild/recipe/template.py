"""Evaluates substitutions and conditions, which are all the logic that a recipe has."""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from npubuild.core import Problem, document, msg
from npubuild.core.document import Data
from npubuild.core.messages import Message, as_template

Lookup = Callable[[str], Data]
_PLACEHOLDER = re.compile(r"(?<!\$)\{\{\s*([A-Za-z_][^{}]*?)\s*\}\}")
_TERM = re.compile(r"(not\s+)?([A-Za-z_][\w.-]*)(?:\s*(==|!=)\s*(\S+))?")
_PLAIN_WORD = re.compile(r"[\w@%+=:,./-]+", re.ASCII)


class Term(NamedTuple):
    negated: bool
    name: str
    operator: str
    word: str


@cache
def _terms(expression: str) -> tuple[Term, ...]:
    """Split an expression into terms. There are none if it cannot be parsed."""
    terms = []
    for part in re.split(r"\s+or\s+", expression.strip()):
        match = _TERM.fullmatch(part)
        if not match:
            return ()
        terms.append(Term(bool(match[1]), match[2], match[3], match[4]))
    return tuple(terms)


def evaluate(expression: str, lookup: Lookup) -> Data:
    """Return the first term of `a or b` that is not empty. A term is NAME, not NAME, NAME == WORD or NAME != WORD."""
    value: Data = ""
    for term in _terms(expression):
        value = lookup(term.name)
        if term.operator == "==":
            value = as_text(value) == term.word
        elif term.operator == "!=":
            value = as_text(value) != term.word
        if term.negated:
            value = not value
        if value:
            break
    return value


def holds(conditions: Data, lookup: Lookup) -> bool:
    if isinstance(conditions, str):
        conditions = [conditions]
    return all(evaluate(each, lookup) for each in conditions)


def as_list(value: Data) -> list[Data]:
    """Return a value as a list. A single value becomes a list of one."""
    if isinstance(value, list):
        return value
    return [value] if value else []


def as_text(value: Data) -> str:
    if isinstance(value, list):
        return ",".join(map(as_text, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def render(template: Data, lookup: Lookup) -> Data:
    """Fill in placeholders. A lone one keeps its type, lists are flattened, and items with a false `when` go."""
    if isinstance(template, Message):
        return msg(template.template, *(as_text(render(each, lookup)) for each in template.arguments))
    if isinstance(template, str):
        if whole := _PLACEHOLDER.fullmatch(template):
            return evaluate(whole[1], lookup)
        return _PLACEHOLDER.sub(lambda match: as_text(evaluate(match[1], lookup)), template)
    if isinstance(template, dict):
        return {str(key): render(value, lookup) for key, value in template.items() if key != "when"}
    result: list[Data] = []
    for item in template:
        if isinstance(item, dict) and not holds(item.get("when", ()), lookup):
            continue
        value = render(item.get("then", item) if isinstance(item, dict) else item, lookup)
        result += value if isinstance(value, list) else [value]
    return result


def as_message(template: Data) -> Data:
    """Turn each text into a message, whose arguments are its placeholders."""
    if isinstance(template, dict):
        return {key: value if key == "when" else as_message(value) for key, value in template.items()}
    if isinstance(template, list):
        return [as_message(item) for item in template]
    first, *others = map(as_template, _PLACEHOLDER.split(template)[::2])
    text = first + "".join(f"{{{number}}}{piece}" for number, piece in enumerate(others))
    return msg(text, *(match[0] for match in _PLACEHOLDER.finditer(template)))


def render_shell(script: str, lookup: Lookup) -> str:
    """Render a shell script. A value can only ever be words to the shell, never syntax."""
    assignments: list[str] = []

    def word(text: str) -> str:
        if _PLAIN_WORD.fullmatch(text):
            return text
        variable = f"_value{len(assignments) + 1}"
        assignments.append(f"{variable}={shlex.quote(text)}\n")
        return f'${{{variable}+"${variable}"}}'  # one word, inside double quotes and outside

    def words(match: re.Match[str]) -> str:
        value = evaluate(match[1], lookup)
        return " ".join(word(as_text(item)) for item in (value if isinstance(value, list) else [value]))

    body = _PLACEHOLDER.sub(words, script)
    return "".join(assignments) + body


def names_in_conditions(conditions: Data, place: str = "") -> Iterator[document.Text]:
    expressions = document.texts(list(conditions) if isinstance(conditions, tuple) else conditions, "'when'")
    return _names_in_expressions(expressions, place)


def _names_in_expressions(expressions: Iterable[str], place: str) -> Iterator[document.Text]:
    for expression in expressions:
        at = document.where(expression) or place
        if not _terms(expression):
            fix = msg("Write NAME, 'not NAME', 'NAME == word' or 'NAME != word', joined by 'or'.")
            raise Problem(msg("cannot read '{0}'", expression), where=at, fix=fix)
        yield from (document.located(term.name, at) for term in _terms(expression))


def names_in(template: Data) -> Iterator[document.Text]:
    """Yield every name that a template may look up, with its place."""
    if isinstance(template, str):
        if "{{" in template:
            yield from _names_in_expressions(_PLACEHOLDER.findall(template), document.where(template))
    elif isinstance(template, dict):
        for key, value in template.items():
            yield from names_in_conditions(value) if key == "when" else names_in(value)
    else:
        for item in template:
            if not isinstance(item, str) or "{{" in item:  # most items are plain words
                yield from names_in(item)
