"""Finds the first real error of a log, also where another program has put something in front of each line."""

import itertools
import re
from collections.abc import Callable

from npubuild.core.redact import redact
from npubuild.diagnose.scan import Block, Hit, Pattern

_TRACEBACK = "Traceback (most recent call last)"
_SURE = (
    *(": error: ", "fatal error: ", ": error - ", "错误：", "CMake Error", _TRACEBACK, "undefined reference to"),
    *("^error: ", "^fatal: ", "^E: ", "command not found", "^npubuild: ", "*** No rule to make", "Segmentation fault"),
    "^[ERROR]",
)
# These are errors only in a line of the right form.
_POSSIBLE = ("error: ", "error:root:", "exception: ", "fatal: ", "[error]", " E: ")
# These are errors unless the line is a warning.
_LIKELY = (
    *("cannot open shared object file", "undefined symbol", "not found (required by", ": Cannot exec"),
    *("NotFoundError: ", "(core dumped)", "^Killed", "^sh: *: not found", ".sh: *: not found"),
)
_NOT_ERRORS = ("warning: ", "conftest", "^checking ", "pip's dependency resolver", "(ignored)")
# One part of a prefix: an indent, a rank, a worker, a time stamp, a log level, or docker's step number.
_PREFIX = re.compile(
    r"\s+|\[(?!ERROR\])[^\]]{0,120}\]:?|\([^)]{0,120}\)|#\d+|\d[\d:.,/TZ+-]*|(ERROR|CRITICAL|[EW]\d*|[|│×╰─>-]+)(?=\s)"
)
_ERROR_LINE = re.compile(r"(\w+\.)*\w*(Error|Exception): |(error|ERROR|fatal|E):|\[ERROR\]")
_ANY_EXCEPTION = re.compile(r"(\w+\.)*[A-Z]\w*[a-z]\w*(: |$)")
# PyYAML gives the places of a fault on lines of their own, after the exception. The last is the one to correct.
_YAML_PLACE = re.compile(r'in ".+", line \d+, column \d+')
_YAML_MESSAGE_LINES = 5
_HARMLESS = re.compile(r"(?i)\b(warn|info\b|debug\b)")


def lines_of(text: bytes) -> list[str]:
    return [redact(line)[:300] for line in text.decode(errors="replace").splitlines() if line.strip()]


def without_prefix(line: str) -> str:
    position = 0
    while part := _PREFIX.match(line, position):
        position = part.end()
    return line[position:]


def _has_an_errors_form(line: str) -> bool:
    own = without_prefix(line)
    return bool(_ERROR_LINE.match(own)) and not _HARMLESS.search(line.removesuffix(own))


class FirstError:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self._unless = list(map(Pattern, _NOT_ERRORS))
        self._searches: list[tuple[Pattern, Callable[[str], object]]] = [
            *((Pattern(text), bool) for text in _SURE),
            *((Pattern(text), _has_an_errors_form) for text in _POSSIBLE),
            *((Pattern(text), lambda line: not _HARMLESS.search(line)) for text in _LIKELY),
        ]

    def read(self, block: Block) -> None:
        if self.lines:
            return
        hits: list[Hit] = []
        for pattern, counts in self._searches:
            hits += itertools.islice((hit for hit in pattern.hits(block, self._unless) if counts(hit.line)), 1)
        if hits:
            self.lines = _with_context(min(hits))


def _with_context(hit: Hit) -> list[str]:
    following = lines_of(hit.following)
    if _TRACEBACK in hit.line:  # the exception is at the far end
        for number, line in enumerate(following):
            if _ANY_EXCEPTION.match(without_prefix(line)):
                more = _up_to_last_yaml_place(following[number + 1 :])
                return [redact(hit.line), *following[max(number - 3, 0) : number + 1], *more]
    return [redact(hit.line), *itertools.takewhile(lambda line: line[0].isspace(), following[:5])]


def _up_to_last_yaml_place(after_exception: list[str]) -> list[str]:
    lines = after_exception[:_YAML_MESSAGE_LINES]
    while lines and not _YAML_PLACE.search(lines[-1]):
        lines.pop()
    return lines
