"""Implements `download`, which fetches a file with a known sha256 into the cache."""

import os
import re
from pathlib import Path
from typing import TypedDict
from urllib.parse import unquote

from npubuild import step
from npubuild.cache.entries import discard, using
from npubuild.core import Problem, msg
from npubuild.core.files import sha256_of
from npubuild.core.job import Job, Pin
from npubuild.core.mirrors import with_mirrors
from npubuild.kinds.base import StepView
from npubuild.kinds.base_fetching import FetchingKind, Part, Source

_SHA256 = "[0-9a-fA-F]{64}"


class DownloadSpec(TypedDict):
    urls: list[str]
    sha256: str


class Download(FetchingKind):
    texts = ("sha256",)
    lists = ("urls",)
    required = ("urls", "sha256")
    patterns = {"sha256": _SHA256}
    unkeyed = ("urls",)
    publishes = ("archive",)
    fits_in_artifact = True

    def cache_entries(self, pin: Pin) -> list[str]:
        return [f"downloads/{pin.get('sha256')}"]

    def parts_in(self, pin: Pin) -> list[Part]:
        return [Part("download", str(pin.get("file")), sha256=str(pin.get("sha256")))]

    def sources(self, view: StepView) -> list[Source]:
        urls = with_mirrors(view.render([view.step.spec["urls"]]), view.settings["mirrors"])
        return [Source(url, "mirrors") for url in urls]

    def perform(self, job: Job) -> None:
        spec: DownloadSpec = job.spec
        sha256, urls = spec["sha256"].lower(), spec["urls"]
        if not re.fullmatch(_SHA256, sha256) or not urls:
            fix = msg("Give both; `sha256sum FILE` prints the second.")
            raise Problem(msg("a download needs a URL and a sha256"), fix=fix)
        name = Path(unquote(re.split("[?#]", urls[0])[0])).name.lstrip(".") or "download"
        entry = Path(job.cache, "downloads", sha256)
        with using(entry):
            archive = next(entry.glob("[!.]*"), entry / name)
            if archive.is_file() and sha256_of(archive) == sha256:
                print(f"{archive} is in the cache")
            else:
                from npubuild.fetch.downloads import fetch

                job.require_network(name)
                if entry.is_symlink() or os.path.lexists(archive):  # else a part may be there to go on from
                    discard(entry)
                entry.mkdir(exist_ok=True)
                fetch(with_mirrors(urls, job.mirrors), sha256, archive)
        step.publish(archive=archive)
        step.made(archive)
        step.tell("pin", {"file": archive.name, "sha256": sha256})


KIND = Download()
