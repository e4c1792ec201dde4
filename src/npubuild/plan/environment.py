"""Builds a step's environment from a fixed base, what recipes and the user declare, and what passes through."""

import os
from collections.abc import Mapping
from pathlib import Path

from npubuild.core.document import Data
from npubuild.core.environment import PASSES_THROUGH
from npubuild.core.files import digest_of, link, write_atomically
from npubuild.core.layout import Workspace
from npubuild.plan.graph import Node
from npubuild.plan.scope import Scope
from npubuild.recipe.template import as_text

BASE_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
UMASK = 0o022
_USER_CONFIGURATION = (".config/git", ".pip", ".config/pip", ".netrc")


def declared(scope: Scope, node: Node, keyed: bool) -> dict[str, str]:
    """Return a step's environment, without the variables that pass through."""
    context, step = scope.context, node.step
    state = context.workspace.state
    env = {"PATH": BASE_PATH, "HOME": f"{state}/home", "TMPDIR": f"{state}/tmp", "LC_ALL": "C.UTF-8", "TZ": "UTC"}
    for name in node.exporters:
        exports = context.plan.recipes[name].exports
        if keyed:
            scope.add_to_key(f"exports.{name}", digest_of(exports))
        _apply(env, scope.render(name, exports, keyed))
    for layer in (context.plan.recipes[step.recipe].env, step.env):
        _apply(env, scope.render(step.recipe, layer, keyed))
    # Shorter first, so that RECIPE:NAME wins over NAME.
    for key, value in sorted(context.settings["env"].items(), key=lambda pair: len(pair[0])):
        recipe, _, name = key.rpartition(":")
        if recipe not in ("", step.recipe):
            continue
        if name.endswith("PATH") and env.get(name) and value:
            env[name] = f"{value}:{env[name]}"
        else:
            env[name] = value
        if keyed and not PASSES_THROUGH.fullmatch(name):
            scope.add_to_key(f"env.{name}", value)
    return env


def _apply(env: dict[str, str], layer: Mapping[str, Data]) -> None:
    """Apply one layer of variables. A list goes in front of a search path, and an empty value changes nothing."""
    for name, value in layer.items():
        parts = [*value, env.get(name, "")] if isinstance(value, list) else [value]
        if joined := ":".join(as_text(part) for part in parts if part != ""):
            env[name] = joined


def complete(env: Mapping[str, str]) -> dict[str, str]:
    passing = {name: value for name, value in os.environ.items() if PASSES_THROUGH.fullmatch(name)}
    passing.pop("GIT_CONFIG_GLOBAL", None)  # the step's own home includes it
    if "SSL_CERT_DIR" in passing:  # git does not read OpenSSL's own variable
        passing.setdefault("GIT_SSL_CAPATH", passing["SSL_CERT_DIR"].partition(":")[0])
    return {**passing, **env}


def prepare_home(workspace: Workspace) -> None:
    """Create a home for the steps, so that they leave the user's alone. It has the user's pip and git settings."""
    for name in ("home", "tmp"):
        (workspace.state / name).mkdir(parents=True, exist_ok=True)
    for name in _USER_CONFIGURATION:
        if os.path.exists(Path.home() / name):
            link(workspace.state / "home" / name, Path.home() / name)
    # Not a link: `git config --global` in a build script would write through that.
    theirs = os.path.abspath(os.environ.get("GIT_CONFIG_GLOBAL") or Path.home() / ".gitconfig")
    quoted = theirs.replace("\\", "\\\\").replace('"', '\\"')
    write_atomically(workspace.state / "home/.gitconfig", f'[include]\n\tpath = "{quoted}"\n')
