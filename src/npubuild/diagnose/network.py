"""Whether the build's sources can be reached. `doctor` asks only when told to."""

import os
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import requests

from npubuild.actions.job import with_mirrors
from npubuild.diagnose.checks import Finding
from npubuild.host.system import ask
from npubuild.plan.scope import Scope
from npubuild.recipe.model import Step

SECONDS = 8


def check_sources(steps: Iterable[Step], scope: Scope) -> list[Finding]:
    settings = scope.context.settings
    places: list[tuple[str, str, str]] = []
    for step in steps:
        if step.kind == "download":
            urls = with_mirrors(scope.render(step.recipe, [step.spec["urls"]]), settings["mirrors"])
            places += [(step.id, url, "mirrors") for url in urls]
        elif step.kind == "git":
            urls = with_mirrors([scope.render(step.recipe, step.spec["url"])], settings["git_mirrors"])
            places += [(step.id, url, "git_mirrors") for url in urls]
        elif step.kind == "pip":
            places.append((step.id, settings["pip_index"] or _pips_own_index(), "pip_index"))
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(lambda place: _try(*place), places))


def _pips_own_index() -> str:
    status, configured = ask([sys.executable, "-m", "pip", "config", "get", "global.index-url"], SECONDS)
    return os.environ.get("PIP_INDEX_URL") or (configured.strip() if status == 0 else "https://pypi.org/simple")


def _try(step: str, url: str, setting: str) -> Finding:
    if setting == "git_mirrors":
        status, output = ask(
            ["git", "ls-remote", "--", url, "HEAD"], SECONDS, {**os.environ, "GIT_TERMINAL_PROMPT": "0"}
        )
        fault = "" if status == 0 else output.strip()[-150:] or "no answer"
    elif not url.startswith("http"):
        fault = "" if os.path.exists(urlsplit(url).path) else "no such file"
    else:
        try:
            with requests.get(url + "/pip/" * (setting == "pip_index"), stream=True, timeout=SECONDS) as response:
                fault = "" if response.ok else f"HTTP {response.status_code}"
        except requests.RequestException as error:
            fault = type(error).__name__
    if fault:
        return Finding(step, "warning", f"{url}: {fault}", f"Name a mirror with {setting}=URL, or set https_proxy.")
    return Finding(step, "ok", f"{url} answers")
