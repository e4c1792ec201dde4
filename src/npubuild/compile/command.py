"""Reads a compiler's command line."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from functools import cache

SOURCE_SUFFIXES = (".cpp", ".cc", ".cxx", ".c")
# After the object's name, as in CMake 3.20 and later.
DEPENDENCY_SUFFIX = ".d"
# With this as the date of the build, GCC refuses to expand __DATE__ and __TIME__, and names the variable.
DATE_VARIABLE, NO_DATE = "SOURCE_DATE_EPOCH", "none"
_ABOUT_OUTPUT = ("-o", "-MF", "-MT", "-MQ")
_PLAIN_WORD = re.compile(r"[\w./+=,:@%-]+")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:[^"\\$`]|\\.)*\"""")


class Command:
    def __init__(self, words: Sequence[str]) -> None:
        """`words` begin with the compiler."""
        self.words = list(words)
        self.options: dict[str, str] = {}
        # The compiler with all that decides how a source is compiled, and nothing of which or where to.
        self.flags: list[str] = []
        sources = []
        remaining = iter(words)
        for word in remaining:
            if word in _ABOUT_OUTPUT:
                self.options[word] = next(remaining, "")
            elif word.endswith(SOURCE_SUFFIXES) and not word.startswith("-"):
                sources.append(word)
            elif word not in ("-c", "-MD", "-MMD", "-MP"):
                self.flags.append(word)
        makes_an_object = "-c" in words and not self.options.get("-o", "/dev/").startswith("/dev/")
        self.source = sources[0] if len(sources) == 1 and makes_an_object else ""

    @property
    def dependency_file(self) -> str:
        if "-MD" not in self.words and "-MMD" not in self.words:
            return ""
        return self.options.get("-MF") or os.path.splitext(self.options["-o"])[0] + ".d"


def with_traps(words: Sequence[str], is_chosen: Callable[[str], bool]) -> list[str]:
    """Each chosen -D stays defined, but as __DATE__. Under NO_DATE, a compile that succeeds has not used its value."""
    return [f"{word.partition('=')[0]}=__DATE__" if word[:2] == "-D" and is_chosen(word) else word for word in words]


def plain_words(line: str) -> list[str]:
    """The words of a line for the shell. Empty if the shell would do more than split it."""
    found = []
    pending = ""
    for piece in line.split(" "):
        pending += piece
        if (word := _unquoted(pending)) is not None:
            found += word
            pending = ""
        else:  # the space may be inside quotes
            pending += " "
    return [] if pending else found


@cache
def _unquoted(text: str) -> list[str] | None:
    if _PLAIN_WORD.fullmatch(text):  # shlex is slow, and thousands of paths come here
        return [text]
    bare = _QUOTED.sub("", text)
    return shlex.split(text) if not bare or _PLAIN_WORD.fullmatch(bare) else None
