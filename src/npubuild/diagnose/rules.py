"""Loads the failure rules from YAML."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from npubuild.core import Problem, document, msg, unknown
from npubuild.core.document import Data
from npubuild.core.messages import LANGUAGES, as_template
from npubuild.recipe.load import yaml_files

HEALS = ("halve_jobs", "retry")
_KEYS = ("id", "match", "unless", "follows", "weak", "heal", "capture", "cause", "fix", "absent", "only_if", "variants")


@dataclass(frozen=True)
class FixVariant:
    """Holds another fix, for a log in which one of these patterns shows where the failure happened."""

    match: tuple[str, ...]
    fix: Mapping[str, str]


@dataclass(frozen=True)
class Rule:
    id: str
    # The alternatives. Each is a set of patterns that must all be somewhere in the log.
    match: tuple[tuple[str, ...], ...]
    # A line that fits one of these is no evidence.
    unless: tuple[str, ...]
    # Causes of which this one can be a consequence.
    follows: tuple[str, ...]
    # A symptom that many causes share, which any other match outranks.
    weak: bool
    heal: str
    # Takes the {name} of the fix from the evidence.
    capture: re.Pattern[str] | None
    cause: Mapping[str, str]
    fix: Mapping[str, str]
    # The rule does not fit a log that has one of these anywhere.
    absent: tuple[str, ...] = ()
    # What plain patterns cannot say, such as that two versions are the same. It is tried on the evidence alone.
    only_if: re.Pattern[str] | None = None
    variants: tuple[FixVariant, ...] = ()

    is_bundled: bool = False

    def template_of(self, text: str) -> str:
        return as_template(text, self.is_bundled).replace("{{name}}", "{0}")

    def translations(self) -> Iterator[tuple[str, str]]:
        for texts in (self.cause, self.fix, *(variant.fix for variant in self.variants)):
            yield self.template_of(texts["en"]), self.template_of(texts["zh"])


def load_rules(folders: Iterable[Path], read: Callable[[Path], Data] = document.load) -> list[Rule]:
    """Load the rules. The first folder is the bundled one, and a later rule replaces one with the same id."""
    rules: dict[str, Rule] = {}
    for number, folder in enumerate(folders):
        for path in yaml_files(folder):
            entries = document.items(read(path) or [], msg("a file of rules"))
            rules |= {rule.id: replace(rule, is_bundled=number == 0) for rule in map(_rule, entries)}
    for rule in rules.values():
        for name in rule.follows:
            if name not in rules:
                raise unknown(msg("rule"), name, rules, document.where(name))
    return list(rules.values())


def _patterns(value: Data, what: str) -> tuple[str, ...]:
    patterns = document.texts(value, what)
    for pattern in patterns or [value]:
        if len(str(pattern).replace("*", "").strip()) < 3:
            fix = msg("Quote more of the line.")
            raise Problem(msg("this pattern would match anything"), where=document.where(pattern), fix=fix)
    return patterns


def _wording(value: Data, what: str) -> dict[str, str]:
    given = {"en": value} if isinstance(value, str) else document.fields(value, what, LANGUAGES)
    texts = {key: str(document.text(text, what)).strip() for key, text in given.items()}
    return {key: texts.get(key) or next(iter(texts.values())) for key in LANGUAGES}


def _rule(entry: Data) -> Rule:
    data = document.fields(entry, msg("a rule"), _KEYS, ("id", "match", "cause", "fix"))
    heal = document.text(data.get("heal", ""), "'heal'")
    if heal and heal not in HEALS:
        raise unknown(msg("heal"), heal, HEALS, document.where(heal))
    return Rule(
        id=str(document.text(data["id"], "'id'")),
        match=tuple(_patterns(each, "'match'") for each in document.items(data["match"], "'match'")),
        unless=_patterns(data["unless"], "'unless'") if "unless" in data else (),
        follows=document.texts(data.get("follows"), "'follows'"),
        weak=document.boolean(data.get("weak", "false"), "'weak'"),
        heal=str(heal),
        capture=_expression(data.get("capture", ""), "'capture'"),
        cause=_wording(data["cause"], "'cause'"),
        fix=_wording(data["fix"], "'fix'"),
        absent=_patterns(data["absent"], "'absent'") if "absent" in data else (),
        only_if=_expression(data.get("only_if", ""), "'only_if'"),
        variants=tuple(map(_variant, document.items(data.get("variants"), "'variants'"))),
    )


def _variant(entry: Data) -> FixVariant:
    data = document.fields(entry, msg("a variant"), ("match", "fix"), ("match", "fix"))
    return FixVariant(_patterns(data["match"], "'match'"), _wording(data["fix"], "'fix'"))


def _expression(value: Data, what: str) -> re.Pattern[str] | None:
    try:
        return re.compile(document.text(value, what)) if value else None
    except re.error as error:
        fix = msg("Correct it.")
        raise Problem(msg("not a regular expression: {0}", error), where=document.where(value), fix=fix) from None
