"""Fetches a file: from each mirror in turn, resuming a transfer that was cut, and checking the result."""

import errno
import shutil
import ssl
import time
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter

from npubuild import step
from npubuild.core import Problem, joined, msg
from npubuild.core.files import remove, sha256_of
from npubuild.fetch.pace import Pace, Trickles, Turn, Turns

TIMEOUT_SECONDS = (10, 30)  # to connect, and between two reads
MAX_RESUMES = 20


def fetch(urls: list[str], sha256: str, target: Path, referer: str = "") -> None:
    """Fetch a file from the first URL that has it. With no `sha256`, any file but a web page is taken."""
    part, faults, damaged = target.with_name(".part"), [], []
    if not part.is_file():
        remove(part)
    turns = Turns(urls)
    for turn in turns:
        url = turn.source
        print(f"fetching {url}")
        try:
            _complete(part, turn, sha256, referer)
            if not (fault := _fault_of(part, sha256)):
                part.replace(target)
                return
            part.unlink()
            faults.append(msg("{0}: {1}", url, fault))
            if _is_local(url):
                damaged.append(faults[-1])
        except Trickles:
            step.note(msg("{0} is slow, so the next source is tried", urlsplit(url).hostname))
            turns.put_off(url)
            continue
        except (OSError, ValueError) as error:  # requests' errors are OSErrors, and a malformed URL is a ValueError
            if getattr(error, "errno", None) == errno.ENOSPC:
                raise
            faults.append(f"{url}: {error}"[:240])
        print(f"failed: {faults[-1]}")
    if damaged:  # the servers may have failed too, but the person has meant this file to be used
        what = joined("\n  ", [msg("your copy of {0} is damaged, or is another file:", target.name), *damaged])
        raise Problem(what, fix=msg("Download it again, and put it in its place."))
    fix = msg("Name a server or folder that has {0} with mirrors=URL, or set https_proxy.", target.name)
    raise Problem(joined("\n  ", [msg("could not download {0}:", target.name), *faults]), fix=fix)


def _complete(part: Path, turn: Turn, sha256: str, referer: str) -> None:
    """Fetch the rest of a file, or all of it if what is there cannot be used."""
    if not sha256:
        remove(part)  # nothing could show that the parts from two servers fit
    resumed = part.exists()
    _transfer(turn, part, referer)
    if resumed and sha256_of(part) != sha256:  # the fault may be in what another mirror gave
        part.unlink()
        _transfer(turn, part, referer)


def _fault_of(part: Path, sha256: str) -> str:
    if sha256:
        found = sha256_of(part)
        return "" if found == sha256 else msg("sha256 is {0}, expected {1}", found, sha256)
    with open(part, "rb") as file:
        return msg("it is empty, or a web page") if file.read(100).lstrip()[:1] in (b"", b"<") else ""


def _is_local(url: str) -> bool:
    return not url.startswith(("http://", "https://"))


def _transfer(turn: Turn, part: Path, referer: str) -> None:
    url = turn.source
    if _is_local(url):
        shutil.copyfile(unquote(urlsplit(url).path) if url.startswith("file://") else url, part)
        return
    for left in reversed(range(MAX_RESUMES)):
        had = _size(part)
        try:
            _get(url, part, referer, turn.may_leave)
            break
        except OSError as error:
            if not left or _size(part) <= had:
                raise
            print(f"resuming at byte {_size(part)} after: {error}")


def _size(part: Path) -> int:
    return part.stat().st_size if part.exists() else 0


def _get(url: str, part: Path, referer: str, may_leave: bool) -> None:
    headers = {"Accept-Encoding": "identity"}
    if referer:
        headers["Referer"] = referer
    if _size(part):
        headers["Range"] = f"bytes={_size(part)}-"
    with web_session() as session, session.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if response.status_code == 416:  # nothing is left to send
            return
        response.raise_for_status()
        with open(part, "ab" if response.status_code == 206 else "wb") as file:
            total, shown = file.tell() + (response.raw.length_remaining or 0), 0.0
            pace = Pace(file.tell())
            try:
                # Raw bytes: some servers label a .tar.gz as gzip-encoded, and decoding would change its hash.
                while chunk := response.raw.read1(1 << 16, decode_content=False):
                    file.write(chunk)
                    if may_leave and file.tell() != total:
                        pace.check(file.tell())
                    if time.monotonic() > shown + 0.2:
                        shown = time.monotonic()
                        step.tell("progress", {"done": file.tell(), "total": total, "unit": "B"})
            except urllib3.exceptions.HTTPError as error:
                raise ConnectionError(error) from None


class _SystemTrust(HTTPAdapter):
    """Adds OpenSSL's SSL_CERT_FILE and SSL_CERT_DIR to the REQUESTS_CA_BUNDLE and CURL_CA_BUNDLE of requests."""

    def init_poolmanager(self, *arguments: Any, **options: Any) -> None:
        super().init_poolmanager(*arguments, **options, ssl_context=ssl.create_default_context())

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        return super().proxy_manager_for(proxy, **options, ssl_context=ssl.create_default_context())


def web_session() -> requests.Session:
    session = requests.Session()
    session.mount("https://", _SystemTrust())
    return session
