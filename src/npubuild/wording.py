"""Turns an English message into what the person at the console reads: their language, and the command as they type it.

Messages are made in English everywhere, also in a step's own process, since logs and JSON stay in English. So they are
translated only when they are shown, by finding the gettext message that fits. CONTRIBUTING.md says how to add one.
"""

import os
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

LANGUAGES = ("en", "zh")
_CATALOGUE = Path(__file__).parent / "locale/zh_CN/LC_MESSAGES/npubuild.mo"
_LONGEST = 2000


class _Reader:
    language = ""
    program = "npubuild"
    commands: tuple[str, ...] = ()


def language() -> str:
    if _Reader.language:
        return _Reader.language
    chosen = next(filter(None, map(os.environ.get, ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))), "")
    return "zh" if chosen.startswith("zh") else "en"


def use_language(name: object) -> None:
    """Anything but a known language leaves it to the locale."""
    _Reader.language = str(name) if name in LANGUAGES else ""


def use_program(program: str, commands: Iterable[str]) -> None:
    _Reader.program, _Reader.commands = program, tuple(commands)


def learn_translations(pairs: Iterable[tuple[str, str]]) -> None:
    """For texts that bring their own Chinese, as failure rules do. Each may have the gap {0}."""
    if language() == "zh":
        whole, with_gaps = _messages()
        for english, chinese in pairs:
            if "{0}" in english:
                with_gaps.insert(0, (english.split("{0}"), chinese))
            else:
                whole[english] = chinese


def worded(message: str) -> str:
    if language() == "zh":
        message = _messages()[0].get(message) or "\n".join(map(translated, message.split("\n")))
    return _with_the_typed_program(message)


def _with_the_typed_program(text: str) -> str:
    if "npubuild " not in text:
        return text
    names = "|".join([*_Reader.commands, "system", r"[a-z]+_\w+"])
    return re.sub(rf"(?<=`)npubuild |(?<![\w/.-])(?<!-m )(?<!run )npubuild (?=(?:{names})\b)", _program_and_space, text)


def _program_and_space(_: re.Match[str]) -> str:
    return f"{_Reader.program} "


def translated(line: str) -> str:
    """In Chinese. What fills a message's gaps is translated too, if it is a message itself."""
    core = line.strip()
    if not core or len(core) > _LONGEST:
        return line
    whole, with_gaps = _messages()
    if core in whole:
        return line.replace(core, whole[core])
    for pieces, translation in with_gaps:
        gaps = _gaps_in(core, pieces)
        if gaps is not None:
            return line.replace(core, _filled(translation, pieces, gaps))
    for separator, most in (("; ", -1), (": ", 1)):  # several messages, or a place and a message
        parts = core.split(separator, most)
        if len(parts) > 1 and (each := list(map(translated, parts))) != parts:
            return line.replace(core, separator.join(each))
    return line


def _filled(translation: str, pieces: list[str], gaps: list[str]) -> str:
    # In quotes or after "=" stands a name that the person has given.
    texts = [gap if before.endswith(("'", "=")) else translated(gap) for before, gap in zip(pieces, gaps, strict=False)]
    return re.sub(r"\{(\d)\}", lambda gap: texts[int(gap[1])], translation)


def _gaps_in(text: str, pieces: list[str]) -> list[str] | None:
    """What stands between the pieces, if the text has them all, and begins and ends with the outer ones."""
    if not text.startswith(pieces[0]) or not text.endswith(pieces[-1]):
        return None
    rest = text[len(pieces[0]) : len(text) - len(pieces[-1])]
    gaps = []
    for piece in pieces[1:-1]:
        gap, found, rest = rest.partition(piece) if piece else ("", " ", rest)
        if not found:
            return None
        gaps.append(gap)
    return [*gaps, rest]


@cache
def _messages() -> tuple[dict[str, str], list[tuple[list[str], str]]]:
    """Those without gaps, and those with: the more of its own text one has, the earlier it comes."""
    import gettext

    class Catalogue(gettext.GNUTranslations):
        _catalog: dict[str, str]

        def messages(self) -> dict[str, str]:
            """Less those that stay as they are, such as a program's name."""
            return {
                message: text for message in self._catalog if message and (text := self.gettext(message)) != message
            }

    with open(_CATALOGUE, "rb") as file:
        messages = Catalogue(file).messages()
    whole = {message: text for message, text in messages.items() if "{0}" not in message}
    with_gaps = [(re.split(r"\{\d\}", message), messages[message]) for message in messages.keys() - whole.keys()]
    return whole, sorted(with_gaps, key=lambda pair: (-len("".join(pair[0])), pair[0]))
