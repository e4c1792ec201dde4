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

TIMEOUT_SECONDS = (10, 30)  # to connect, and between two reads
MAX_RESUMES = 20


def fetch(urls: list[str], sha256: str, target: Path) -> None:
    part, faults = target.with_name(".part"), []
    if not part.is_file():
        remove(part)
    for url in urls:
        print(f"fetching {url}")
        try:
            resumed = part.exists()
            _transfer(url, part)
            if resumed and sha256_of(part) != sha256:  # the fault may be in what another mirror gave
                part.unlink()
                _transfer(url, part)
            if (found := sha256_of(part)) == sha256:
                part.replace(target)
                return
            part.unlink()
            faults.append(msg("{0}: sha256 is {1}, expected {2}", url, found, sha256))
        except (OSError, ValueError) as error:  # requests' errors are OSErrors, and a malformed URL is a ValueError
            if getattr(error, "errno", None) == errno.ENOSPC:
                raise
            faults.append(f"{url}: {error}"[:240])
        print(f"failed: {faults[-1]}")
    fix = msg("Name a server or folder that has {0} with mirrors=URL, or set https_proxy.", target.name)
    raise Problem(joined("\n  ", [msg("could not download {0}:", target.name), *faults]), fix=fix)


def _transfer(url: str, part: Path) -> None:
    if not url.startswith(("http://", "https://")):
        shutil.copyfile(unquote(urlsplit(url).path) if url.startswith("file://") else url, part)
        return
    for left in reversed(range(MAX_RESUMES)):
        had = _size(part)
        try:
            _get(url, part)
            break
        except OSError as error:
            if not left or _size(part) <= had:
                raise
            print(f"resuming at byte {_size(part)} after: {error}")


def _size(part: Path) -> int:
    return part.stat().st_size if part.exists() else 0


def _get(url: str, part: Path) -> None:

    headers = {"Accept-Encoding": "identity"}
    if _size(part):
        headers["Range"] = f"bytes={_size(part)}-"
    with web_session() as session, session.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if response.status_code == 416:  # nothing is left to send
            return
        response.raise_for_status()
        with open(part, "ab" if response.status_code == 206 else "wb") as file:
            total, shown = file.tell() + (response.raw.length_remaining or 0), 0.0
            try:
                # Raw bytes: some servers label a .tar.gz as gzip-encoded, and decoding would change its hash.
                for chunk in response.raw.stream(1 << 14, decode_content=False):
                    file.write(chunk)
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
