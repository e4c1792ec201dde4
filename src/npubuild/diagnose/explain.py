"""From a log to its likeliest causes, or at least its first real error."""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import IO

from npubuild.diagnose.rules import Rule
from npubuild.diagnose.scan import Block, Hit, Pattern, blocks
from npubuild.engine.events import Diagnosis, Explanation
from npubuild.redact import redact

MAX_EVIDENCE = 3
_TAIL_BYTES = 4000
_TRACEBACK = "Traceback (most recent call last)"
_ERRORS = (
    *(": error: ", "fatal error: ", ": error - ", "错误：", "CMake Error", _TRACEBACK, "undefined reference to"),
    *("^error: ", "^fatal: ", "^E: ", "command not found", "^npubuild: ", "*** No rule to make", "Segmentation fault"),
    "^[ERROR]",
)
_NOT_ERRORS = ("warning: ", "conftest", "^checking ", "pip's dependency resolver", "(ignored)")
_MAKE = re.compile(r"g?make(\[\d+\])?: |# |ninja: ")


class _Search:
    """Collects the first few hits of one pattern."""

    def __init__(self, pattern: str, unless: Iterable[str], wanted: int) -> None:
        self._pattern, self._unless, self._wanted = Pattern(pattern), [*map(Pattern, unless)], wanted
        self.hits: list[Hit] = []

    def read(self, block: Block) -> None:
        if missing := self._wanted - len(self.hits):
            self.hits += itertools.islice(self._pattern.hits(block, self._unless), missing)


class _RuleSearch:
    """A rule fits if all the patterns of any one of its alternatives are found."""

    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self._alternatives = [self._searches_for(patterns) for patterns in rule.match]

    def _searches_for(self, patterns: Iterable[str]) -> list[_Search]:
        return [_Search(pattern, self.rule.unless, MAX_EVIDENCE) for pattern in patterns]

    def read(self, block: Block) -> None:
        for search in itertools.chain(*self._alternatives):
            search.read(block)

    def evidence(self) -> list[Hit]:
        hits = []
        for searches in self._alternatives:
            if all(search.hits for search in searches):
                for search in searches:
                    hits += search.hits
        return sorted(hits)


def explain(log: IO[bytes], rules: Sequence[Rule], language: str) -> Explanation:
    rule_searches = [_RuleSearch(rule) for rule in rules]
    error_searches = [_Search(pattern, _NOT_ERRORS, 1) for pattern in _ERRORS]
    first_error, tail = None, b""
    for block in blocks(log):
        for search in rule_searches:
            search.read(block)
        first_error = first_error or _first_hit(error_searches, block)
        tail = (tail + block.text[-_TAIL_BYTES:])[-_TAIL_BYTES:]
    evidence = {search.rule.id: search.evidence() for search in rule_searches}
    return Explanation(
        diagnoses=[_diagnosis(rule, evidence[rule.id], language) for rule in _ranked(rules, evidence)],
        first_error=_with_context(first_error),
        last_lines=[line for line in _lines(tail) if not _MAKE.match(line)][-6:],
    )


def _first_hit(searches: list[_Search], block: Block) -> Hit | None:
    hits = []
    for search in searches:
        search.read(block)
        hits += search.hits
    return min(hits, default=None)


def _ranked(rules: Sequence[Rule], evidence: dict[str, list[Hit]]) -> list[Rule]:
    """The rules that fit: causes before their consequences, strong before weak, and then the earliest in the log."""

    def rank(rule: Rule) -> tuple[bool, bool, int]:
        is_a_consequence = any(evidence[name] for name in rule.follows)
        return is_a_consequence, rule.weak, evidence[rule.id][0].position

    return sorted((rule for rule in rules if evidence[rule.id]), key=rank)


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
    fix = rule.fix[language].replace("{name}", name)
    return Diagnosis(id=rule.id, cause=rule.cause[language], fix=fix, evidence=lines, heal=rule.heal)
