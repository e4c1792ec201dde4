"""Keeps credentials out of logs, records and reports."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

MASK = "***"
_SECRET_WORD = r"(?:token|secret|passw(?:or)?d|credentials?|api_?key|access_?key|private_?key|signature)"
_SECRET_NAME = re.compile(rf"{_SECRET_WORD}(?:_|$)|_(?:key|pass|pwd|auth)$|^GIT_CONFIG_(?:VALUE|PARAM)", re.IGNORECASE)
_USER_INFO = re.compile(r"://([^\s/?#'\"]{1,2000})@")
_QUERY = re.compile(rf"([?&][\w-]{{0,40}}{_SECRET_WORD}=)[^\s&'\"]+", re.IGNORECASE)
_HEADER = re.compile(r"(uthorization: \w+ )\S+")
_SHORTEST_SECRET = 6  # masking a shorter word would shred ordinary output
_secrets: set[str] = set()


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def may_hold_credentials(settings_file: Path) -> bool:
    """They can be in a URL's user or query, or under `env`. An escape or UTF-16 could hide those."""
    with open(settings_file, "rb") as file:
        return bool(re.search(rb"[@?\\\0]|env", file.read(1 << 20)))


def learn_secrets(values: Mapping[str, str]) -> None:
    """From now on, masks the credentials in these variables wherever they turn up."""
    for name, value in values.items():
        found = [info.rpartition(":")[2] for info in _USER_INFO.findall(value) if ":" in info or len(info) > 15]
        if re.search("(?i)proxy|index|repo|url|remote", name) and " " not in value and "," not in value:
            # People leave out the scheme, and leave / # ? in a password unescaped.
            found.append(value.rpartition("@")[0].split("://", 1)[-1].partition(":")[2])
        found += [unquote(word) for word in found]
        if is_secret_name(name) and not name.startswith("GIT_"):
            found.append(value)
        _secrets.update(word for word in found if len(word) >= _SHORTEST_SECRET)


def redact(text: str) -> str:
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    if "://" in text:
        text = _QUERY.sub(rf"\1{MASK}", _USER_INFO.sub(_mask_user, text))
    return _HEADER.sub(rf"\1{MASK}", text)


def _mask_user(match: re.Match[str]) -> str:
    return match[0] if match[1] == "git" else f"://{MASK}@"


def redact_bytes(data: bytes) -> bytes:
    return os.fsencode(redact(os.fsdecode(data)))


def without_credentials(url: str) -> str:
    return redact(url).replace(f"://{MASK}@", "://")
