"""From a log to its likeliest causes, or at least its first real error."""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import IO

from npubuild.diagnose.rules import Rule
from npubuild.diagnose.scan import Block, Hit, Pattern, blocks
from npubuild.redact import redact

MAX_EVIDENCE = 3
_TRACEBACK = "Traceback (most recent call last)"
_ERRORS = (
    *(": error: ", "fatal error: ", ": error - ", "错误：", "CMake Error", _TRACEBACK, "undefined reference to"),
    *("^error: ", "^fatal: ", "^E: ", "command not found", "^npubuild: ", "*** No rule to make", "Segmentation fault"),
    "^[ERROR]",
)
_NOT_ERRORS = ("warning: ", "conftest", "^checking ", "pip's dependency resolver", "(ignored)")
_MAKE = re.compile(r"g?make(\[\d+\])?: |# |ninja: ")


@dataclass(frozen=True)
class Diagnosis:
    id: str
    cause: str
    fix: str
    evidence: list[str]
    heal: str


@dataclass(frozen=True)
class Explanation:
    diagnoses: list[Diagnosis]
    first_error: list[str]
    last_lines: list[str]


class _Search:
    """Collects the first few hits of one pattern."""

    def __init__(self, pattern: str, unless: Iterable[str], wanted: int) -> None:
        self._pattern, self._unless, self._wanted = Pattern(pattern), [*map(Pattern, unless)], wanted
        self.hits: list[Hit] = []

    def read(self, block: Block) -> None:
        if missing := self._wanted - len(self.hits):
            self.hits += itertools.islice(self._pattern.hits(block, self._unless), missing)


def explain(log: IO[bytes], rules: Sequence[Rule], language: str) -> Explanation:
    searches = {r.id: [[_Search(p, r.unless, MAX_EVIDENCE) for p in together] for together in r.match] for r in rules}
    errors = [_Search(pattern, _NOT_ERRORS, 1) for pattern in _ERRORS]
    everything = [search for ways in searches.values() for together in ways for search in together]
    tail = b""
    for block in blocks(log):
        for search in everything + ([] if any(search.hits for search in errors) else errors):
            search.read(block)
        tail = (tail + block.text[-4000:])[-4000:]
    evidence = {
        name: sorted(hit for together in ways if all(s.hits for s in together) for s in together for hit in s.hits)
        for name, ways in searches.items()
    }
    matched = [rule for rule in rules if evidence[rule.id]]
    matched.sort(
        key=lambda rule: (any(evidence[name] for name in rule.follows), rule.weak, evidence[rule.id][0].position)
    )
    first = min((hit for search in errors for hit in search.hits), default=None)
    last = [line for line in _lines(tail) if not _MAKE.match(line)][-6:]
    return Explanation([_diagnosis(r, evidence[r.id], language) for r in matched], _with_context(first), last)


def _lines(text: bytes) -> list[str]:
    return [redact(line)[:300] for line in text.decode(errors="replace").splitlines() if line.strip()]


def _with_context(hit: Hit | None) -> list[str]:
    if hit is None:
        return []
    following = _lines(hit.following)
    indented = list(itertools.takewhile(lambda line: line[0].isspace(), following))
    if _TRACEBACK in hit.line:  # the exception is at the far end
        return [redact(hit.line), *indented[-3:], *following[len(indented) : len(indented) + 1]]
    return [redact(hit.line), *indented[:5]]


def _diagnosis(rule: Rule, hits: list[Hit], language: str) -> Diagnosis:
    lines = list(dict.fromkeys(redact(hit.line) for hit in hits))[:MAX_EVIDENCE]
    captured = rule.capture.search("\n".join(lines)) if rule.capture else None
    name = next(filter(None, captured.groups()), "") if captured else ""
    # The fix is meant to be pasted, so only a harmless word may come from the log.
    name = name if re.fullmatch(r"[\w./+-]+", name) else "NAME"
    return Diagnosis(rule.id, rule.cause[language], rule.fix[language].replace("{name}", name), lines, rule.heal)
