"""Applies the settings mirrors= and git_mirrors= to URLs."""

import re
from collections.abc import Sequence


def with_mirrors(urls: Sequence[str], mirrors: Sequence[str]) -> list[str]:
    """List the URLs to try. FROM=TO replaces the start of a URL, and a bare BASE holds the file by its name."""
    found = []
    for mirror in mirrors:
        rewrite = re.fullmatch(r"([^?=]+)=(.+)", mirror)
        for url in urls:
            if not rewrite:
                found.append(f"{mirror.rstrip('/')}/{url.rstrip('/').rpartition('/')[2]}")
            elif url.startswith(rewrite[1]):
                found.append(rewrite[2] + url.removeprefix(rewrite[1]))
    return list(dict.fromkeys([*found, *urls]))
