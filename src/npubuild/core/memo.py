"""Saves time by keeping answers between runs. Any of it may be lost at any moment."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypedDict, TypeVar, cast

from npubuild.core import store

Answer = TypeVar("Answer")


class _Memo(TypedDict):
    # By name: the source, and the answer.
    answers: dict[str, list[Any]]


def remembered(file: Path, name: str, source: str, work_out: Callable[[], Answer]) -> Answer:
    """`source` is a hash of all that the answer follows from. The answer must be JSON."""
    answers = _answers_in(file)
    if answers.get(name, [])[:-1] != [source]:
        answers[name] = [source, work_out()]
        if file.parent.is_dir():
            with suppress(OSError):
                store.save(file, _Memo(answers=dict(answers)), indent=None)
    return cast(Answer, answers[name][1])


@cache
def _answers_in(file: Path) -> dict[str, list[Any]]:
    stored = store.load_as(file, _Memo)
    return stored["answers"] if stored else {}
