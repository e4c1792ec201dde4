"""Checks that the build's sources can be reached. `doctor` does this only on request."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from npubuild.core import joined, msg
from npubuild.diagnose.findings import Finding
from npubuild.fetch.downloads import web_session
from npubuild.host.system import ask
from npubuild.kinds.base_fetching import FetchingKind, Source
from npubuild.plan.resolve import StepInScope

SECONDS = 8


def check_sources(views: Iterable[StepInScope]) -> list[Finding]:
    with ThreadPoolExecutor(16) as pool:
        tries = []
        for view in views:
            if isinstance(view.kind, FetchingKind):
                tries += [pool.submit(_try, view.step.id, source) for source in view.kind.sources(view)]
        return [each.result() for each in tries]


def _try(step: str, source: Source) -> Finding:
    if fault := _fault_of(source):
        fix = msg("Name a mirror with {0}=URL, or set https_proxy.", source.setting)
        return Finding(step, "warning", joined(": ", [source.url, fault]), fix)
    return Finding(step, "ok", msg("{0} answers", source.url))


def _fault_of(source: Source) -> str:
    if source.is_git:
        env = {**os.environ, "GIT_TERMINAL_PROMPT": "0"}
        status, output = ask(["git", "ls-remote", "--", source.url, "HEAD"], SECONDS, env)
        if status == 0:
            return ""
        return output.strip()[-150:] or msg("no answer")
    try:
        if not source.url.startswith("http"):
            return "" if os.path.exists(urlsplit(source.url).path) else msg("no such file")
        with web_session() as session, session.get(source.url, stream=True, timeout=SECONDS) as response:
            return "" if response.ok else f"HTTP {response.status_code}"
    except (OSError, ValueError) as error:
        return type(error).__name__
