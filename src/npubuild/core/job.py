"""What a step's process is given: its job, and its environment."""

import os
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from npubuild.core.errors import Problem
from npubuild.core.messages import msg

# What a step resolved to, as it stands in the lock. Each kind has a type of its own for it.
Pin = Mapping[str, object]
_STARTED_WITH = dict(os.environ)
# The variables that reach a step from the user's shell. They are in no key.
PASSES_THROUGH = re.compile(
    r"(?i:(https?|ftp|all|no)_proxy)|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NETRC|XDG_CONFIG_HOME"
    r"|PIP_\w+|GIT_(SSL_\w+|SSH\w*|CONFIG_\w+|PROXY_\w+)|SSH_AUTH_SOCK|\w+_VISIBLE_DEVICES"
)
# What the files print goes to the log, not among the variables.
_SOURCING = 'files=("$@"); set --; for file in "${files[@]}"; do source "$file" >&2; done; exec /usr/bin/env -0'


class Job(NamedTuple):
    """It travels as JSON."""

    step: str
    # The module whose `KIND` does the work.
    module: str
    # What that kind's `resolve` returned.
    spec: Any
    cwd: str
    env: dict[str, str]
    cache: str
    state: str
    arch: str
    # True while a bundle is made: fetch, and change nothing on this machine.
    fetch_only: bool
    mirrors: list[str]
    git_mirrors: list[str]
    pip_index: str
    host_root: str
    locked: bool
    bundle: str
    # True under `update`: resolve the pin again.
    refresh: bool = False
    # The lock's pin for this step comes first, then those that it had before.
    pins: Sequence[Pin] = ()
    # A folder of npubuild's own. If the step is stopped, the files that it was writing there are deleted.
    scratch: str = ""
    # Files for bash to source. The step has the environment that they leave.
    activate: Sequence[str] = ()

    @property
    def pin(self) -> Pin:
        return self.pins[0] if self.pins else {}

    def pin_for(self, request: Mapping[str, object]) -> Pin | None:
        """The pin that answers this request, unless it is to be resolved again."""
        if self.refresh:
            return None
        allowed = self.pins[:1] if self.locked else self.pins
        for pin in allowed:
            if all(pin.get(key) == value for key, value in request.items()):
                return pin
        return None

    def require_network(self, what: str) -> None:
        if self.bundle:
            fix = msg("Make the bundle again with these settings, or go online with bundle=.")
            raise Problem(msg("the bundle does not hold {0}", what), where=self.bundle, fix=fix)

    def require_unlocked(self, what: str) -> None:
        if self.locked:
            fix = msg("Run without locked=true to add it.")
            raise Problem(msg("locked=true, but the lock has no pin for {0}", what), fix=fix)


def as_user(*names: str) -> dict[str, str]:
    """The step's environment with the user's own home, where pip and git find their settings and logins."""
    wanted = ("HOME", "GIT_CONFIG_GLOBAL", *names)
    return {**os.environ, **{name: _STARTED_WITH[name] for name in wanted if name in _STARTED_WITH}}


def git_settings_files() -> list[Path]:
    """The machine's, the user's and the step's own. Like the variables that pass through, they are in no key."""
    found = [Path("/etc/gitconfig")]
    for env in (os.environ, as_user()):
        home = Path(env.get("HOME", "/"))
        found += [Path(env.get("GIT_CONFIG_GLOBAL") or home / ".gitconfig"), home / ".config/git"]
    return found


@contextmanager
def users_environment() -> Iterator[None]:
    """For finding and probing a program as the user's own shell would."""
    own = dict(os.environ)
    os.environ.update(_STARTED_WITH)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(own)


def after_sourcing(files: Sequence[str], env: Mapping[str, str]) -> dict[str, str]:
    """The environment that bash has after it has sourced these files."""
    if not files:
        return dict(env)
    for file in files:
        if not os.path.isfile(file):
            fix = msg("Name the step that writes it in 'needs', or correct 'activate'.")
            raise Problem(msg("there is no such file to source"), where=file, fix=fix)
    done = subprocess.run(["bash", "-c", _SOURCING, "bash", *files], env=env, stdout=subprocess.PIPE)
    if done.returncode or not done.stdout:
        fix = msg("Its output above should say why.")
        raise Problem(msg("bash stopped while it sourced {0}", ", ".join(files)), fix=fix)
    pairs = (os.fsdecode(entry).partition("=") for entry in done.stdout.split(b"\0")[:-1])
    return {name: value for name, _, value in pairs if name not in ("_", "SHLVL", "PWD", "OLDPWD")}


def with_mirrors(urls: Sequence[str], mirrors: Sequence[str]) -> list[str]:
    """Where to look, in turn. FROM=TO replaces the start of a URL; a bare BASE holds the file by its name."""
    found = []
    for mirror in mirrors:
        rewrite = re.fullmatch(r"([^?=]+)=(.+)", mirror)
        for url in urls:
            if not rewrite:
                found.append(f"{mirror.rstrip('/')}/{url.rstrip('/').rpartition('/')[2]}")
            elif url.startswith(rewrite[1]):
                found.append(rewrite[2] + url.removeprefix(rewrite[1]))
    return list(dict.fromkeys([*found, *urls]))
