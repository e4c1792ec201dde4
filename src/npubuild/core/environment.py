"""Relates a step's environment variables to those of the user's shell."""

import os
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from npubuild.core.errors import Problem
from npubuild.core.messages import msg

_STARTED_WITH = dict(os.environ)
# The variables that reach a step from the user's shell. They are in no key.
PASSES_THROUGH = re.compile(
    r"(?i:(https?|ftp|all|no)_proxy)|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NETRC|XDG_CONFIG_HOME"
    r"|PIP_\w+|GIT_(SSL_\w+|SSH\w*|CONFIG_\w+|PROXY_\w+)|SSH_AUTH_SOCK|\w+_VISIBLE_DEVICES"
)
# What the files print goes to the log, not among the variables.
_SOURCING = 'files=("$@"); set --; for file in "${files[@]}"; do source "$file" >&2; done; exec /usr/bin/env -0'


def as_user(*names: str) -> dict[str, str]:
    """Return the step's environment with the user's own home, where pip and git find their settings and logins."""
    wanted = ("HOME", "GIT_CONFIG_GLOBAL", *names)
    return {**os.environ, **{name: _STARTED_WITH[name] for name in wanted if name in _STARTED_WITH}}


def git_settings_files() -> list[Path]:
    """List the git settings of the machine, the user and the step. They are in no key."""
    found = [Path("/etc/gitconfig")]
    for env in (os.environ, as_user()):
        home = Path(env.get("HOME", "/"))
        found += [Path(env.get("GIT_CONFIG_GLOBAL") or home / ".gitconfig"), home / ".config/git"]
    return found


@contextmanager
def users_environment() -> Iterator[None]:
    """Switch to the user's environment, to find and probe a program as their own shell would."""
    own = dict(os.environ)
    os.environ.update(_STARTED_WITH)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(own)


def after_sourcing(files: Sequence[str], env: Mapping[str, str]) -> dict[str, str]:
    """Return the environment that bash has after it has sourced these files."""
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
