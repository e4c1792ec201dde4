"""The environment that bash has after it has sourced some files."""

import os
import subprocess
from collections.abc import Mapping, Sequence

from npubuild.core import Problem, msg

# What the files print goes to the log, not among the variables.
_SCRIPT = 'files=("$@"); set --; for file in "${files[@]}"; do source "$file" >&2; done; exec /usr/bin/env -0'


def after_sourcing(files: Sequence[str], env: Mapping[str, str]) -> dict[str, str]:
    if not files:
        return dict(env)
    for file in files:
        if not os.path.isfile(file):
            fix = msg("Name the step that writes it in 'needs', or correct 'activate'.")
            raise Problem(msg("there is no such file to source"), where=file, fix=fix)
    done = subprocess.run(["bash", "-c", _SCRIPT, "bash", *files], env=env, stdout=subprocess.PIPE)
    if done.returncode or not done.stdout:
        fix = msg("Its output above should say why.")
        raise Problem(msg("bash stopped while it sourced {0}", ", ".join(files)), fix=fix)
    pairs = (os.fsdecode(entry).partition("=") for entry in done.stdout.split(b"\0")[:-1])
    return {name: value for name, _, value in pairs if name not in ("_", "SHLVL", "PWD", "OLDPWD")}
