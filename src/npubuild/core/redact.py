"""Keeps credentials out of logs, records and reports.

A variable's name does not tell whether its value is secret. So a value is shown and stored only if it is known to be
harmless. In a URL, the user and the query may be secret.
"""

import json
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from urllib.parse import quote, unquote

MASK = "***"
_HARMLESS_NAME = re.compile(
    r"\w*(FLAGS|PATH|_DIR|_HOME|_VERSION|_JOBS|_COMPILER|_THREADS|_DEVICES|_CA_BUNDLE|_CAINFO|_CERT|_CERT_FILE)"
    r"|CC|CXX|CPP|FC|AR|AS|LD|NM|RANLIB|STRIP|LIBS|LD(CXX)?SHARED|LD_PRELOAD|(CMAKE|LC|STEP)_\w+|LANG|TZ|HOME|TMPDIR"
    r"|SOURCE_DATE_EPOCH|PYTHONHASHSEED|\w*_TARGET_DEVICE|(C|CXX)FLAGS_FOR_TARGET|(?i:no_proxy)"
)
_HARMLESS_VALUE = re.compile(r"\d{0,3}|true|false|yes|no|on|off|none", re.IGNORECASE)
_PATH = re.compile(r"\.{0,2}/[\w./:@-]*")
_SECRET_WORD = r"(?:token|secret|passw(?:or)?d|credentials?|api_?key|access_?key|private_?key|signature)"
_SECRET_NAME = re.compile(rf"{_SECRET_WORD}(?:_|$)|_(?:key|pass|pwd|auth)$|^GIT_CONFIG_(?:VALUE|PARAM)", re.IGNORECASE)
_NAME_OF_A_URL = re.compile("proxy|index|repo|url|remote|mirror", re.IGNORECASE)
_ADDRESS_NAME = re.compile(r"(?i:\w+_proxy)|PIP_(EXTRA_)?INDEX_URL|PIP_FIND_LINKS|PIP_TRUSTED_HOST")
_USER_INFO = re.compile(r"://([^\s/?#'\"]{1,2000})@")
_QUERY = re.compile(r"(://[^\s?'\"]{1,2000}\?)([^\s'\"]+)")
_QUERY_VALUE = re.compile(r"([^&=]*=)?([^&]+)")
_HEADER = re.compile(r"(uthorization: \w+ )\S+")
# Inside a value: NAME=value, -DNAME=value, -D NAME:TYPE=value or --name=value. Then --name value.
_WORD = r"""(\\?"[^"]*"|'[^']*'|\S+)"""
_DEFINITION = re.compile(rf"""(?<![^\s"',;])(-D|-*)([A-Za-z_][\w.-]{{0,200}})(?::[A-Z]+)?={_WORD}""")
_OPTION = re.compile(rf"""(?<![^\s"'])(--)([A-Za-z][\w-]{{0,200}}) +(?!-){_WORD}""")
_MAX_NESTED_DEFINITIONS = 4
_SHORTEST_SECRET = 6  # masking a shorter word would shred ordinary output
# Each maps a text to its masked form: the certain credentials, and the possible ones.
_certain: dict[str, str] = {}
_possible: dict[str, str] = {}


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def is_harmless(name: str, value: str) -> bool:
    """Tell whether a variable is known to hold no secret. Its name may have RECIPE: before it."""
    name = name.rpartition(":")[2]
    if is_secret_name(name) or has_credentials(value) or _secrets_defined_in(value):
        return False
    if _HARMLESS_VALUE.fullmatch(value):
        return True
    return bool(_HARMLESS_NAME.fullmatch(name)) and not _unknown_values_in(value)


def _definitions_in(text: str, depth: int = 0) -> list[tuple[str, str, str]]:
    """List the dashes, the name and the value of each definition in a text such as that of CMAKE_ARGS."""
    found = []
    for dashes, name, value in _DEFINITION.findall(text) + _OPTION.findall(text):
        found.append((dashes, name.replace("-", "_"), value.strip("\\\"'")))
        if depth < _MAX_NESTED_DEFINITIONS:  # as in -DFLAGS=-DTOKEN=value
            found += _definitions_in(value, depth + 1)
    return found


def _secrets_defined_in(text: str) -> list[str]:
    definitions = _definitions_in(text)
    return [value for _, name, value in definitions if is_secret_name(name) and not _HARMLESS_VALUE.fullmatch(value)]


def _unknown_values_in(text: str) -> list[str]:
    """List the values that are defined in a text and may be secret. A compiler's -std=c++17 and a path are not."""
    return [
        value
        for dashes, name, value in _definitions_in(text)
        if dashes != "-"
        and not (_HARMLESS_NAME.fullmatch(name) or _HARMLESS_VALUE.fullmatch(value) or _PATH.fullmatch(value))
    ]


def is_plainly_secret(name: str, value: str) -> bool:
    """Tell whether a variable's name, or one that is defined in its value, is that of a credential."""
    return is_secret_name(name) or bool(_secrets_defined_in(value))


def shown_value(name: str, value: str) -> str:
    """Return a variable's value for a log. A proxy or an index keeps its address, which the reader needs."""
    return value if is_harmless(name, value) or _ADDRESS_NAME.fullmatch(name) else MASK


def has_credentials(text: str) -> bool:
    return _masked(text, _certain) != text


def may_hold_credentials(settings_file: Path) -> bool:
    """Tell whether a settings file may hold credentials. One with escapes or in UTF-16 counts, as they hide text."""
    with open(settings_file, "rb") as file:
        text = os.fsdecode(file.read(1 << 20))
    return bool(re.search(rf"[@?\\\0]|env|{_SECRET_WORD}|_(key|pass|pwd|auth)\b", text, re.IGNORECASE))


def learn_secrets(values: Mapping[str, str]) -> None:
    """Mask the credentials in these settings or variables from now on, wherever they appear."""
    for name, value in values.items():
        found = [info.rpartition(":")[2] for info in _USER_INFO.findall(value) if ":" in info or len(info) > 15]
        if _NAME_OF_A_URL.search(name) and " " not in value and "," not in value:
            # People leave out the scheme, and leave / # ? in a password unescaped.
            found.append(value.rpartition("@")[0].split("://", 1)[-1].partition(":")[2])
        if is_secret_name(name) and not name.startswith("GIT_"):
            found.append(value)
        _learn(_certain, found + _secrets_defined_in(value))
        # An error message may have the query without the rest of its URL.
        for _, query in _QUERY.findall(value):
            _learn(_possible, [word for _, word in _QUERY_VALUE.findall(query)])


def learn_variables(variables: Mapping[str, str], harmless: Collection[str] = ()) -> None:
    """Mask the value of each variable that a person has given, unless it is known to be harmless."""
    learn_secrets(variables)
    for name, value in variables.items():
        plain_name = name.rpartition(":")[2]
        if value and plain_name not in harmless and not is_harmless(name, value):
            _possible[f"{plain_name}={value}"] = f"{plain_name}={MASK}"
            if not (value.startswith("/") and os.path.exists(value)):
                _learn(_possible, [value, *value.splitlines(), *_unknown_values_in(value)])


def _learn(known: dict[str, str], words: Collection[str]) -> None:
    for word in (*words, *map(unquote, words)):
        if len(word.strip()) >= _SHORTEST_SECRET:
            once = _spellings_of(word)
            known |= dict.fromkeys(once.union(*map(_spellings_of, once)), MASK)  # such as a repr inside JSON


def _spellings_of(word: str) -> set[str]:
    """Return a text as Python, JSON, a shell and a URL escape it."""
    if word.isascii() and word.isalnum():
        return {word}
    in_python = [repr(word)[1:-1], ascii(word)[1:-1], repr(os.fsencode(word))[2:-1], repr(f'"{word}')[2:-1]]
    in_json = [json.dumps(word)[1:-1], json.dumps(word, ensure_ascii=False)[1:-1]]
    in_shell = [word.replace("'", each) for each in ("'\"'\"'", "'\\''", "''")]
    in_shell += [re.sub(rf"([{special}])", r"\\\1", word) for special in (r'"$`\\', r"""][ !"$&'()*,;<>?\\^`{|}""")]
    return {word, *in_python, *in_json, *in_shell, quote(os.fsencode(word), safe="")}


def redact(text: str) -> str:
    return _masked(text, _possible | _certain)


def _masked(text: str, known: Mapping[str, str]) -> str:
    for secret in sorted(known, key=len, reverse=True):
        text = text.replace(secret, known[secret])
    if "://" in text:
        text = _QUERY.sub(_mask_query, _USER_INFO.sub(_mask_user, text))
    return _HEADER.sub(rf"\1{MASK}", text)


def _mask_user(match: re.Match[str]) -> str:
    return match[0] if match[1] == "git" else f"://{MASK}@"


def _mask_query(match: re.Match[str]) -> str:
    return match[1] + _QUERY_VALUE.sub(lambda part: f"{part[1] or ''}{MASK}", match[2])


def redact_bytes(data: bytes) -> bytes:
    return os.fsencode(redact(os.fsdecode(data)))


def without_credentials(url: str) -> str:
    return _masked(url, _certain).replace(f"://{MASK}@", "://")
