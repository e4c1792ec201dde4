"""Finds the distcc workers that have exactly this compiler."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from npubuild import step
from npubuild.core import msg
from npubuild.core.files import empty_folder, write_script

# distcc's own default.
_JOBS_PER_WORKER = 4


class Workers(NamedTuple):
    env: dict[str, str] = {}
    jobs: int = 0
    # For each local compiler, the arguments that run it on a worker.
    commands: dict[str, list[str]] = {}


def remote_compiler_name(compiler_id: str, name: str) -> str:
    """Return the command that a worker is asked to run. A worker with another compiler lacks it, and refuses."""
    return f"npubuild-{compiler_id[:16]}-{name}"


def find_workers(
    hosts: Sequence[str], compilers: Mapping[str, str], compiler_id: str, tools: Path, jobs: int
) -> Workers:
    """Compile a trial file on each host, and warn of those that fail."""
    distcc = shutil.which("distcc")
    if not distcc:
        step.warn(msg("distcc is not installed, so everything is compiled here"))
        return Workers()
    remote_names = {name: remote_compiler_name(compiler_id, name) for name in compilers}
    for name, compiler in compilers.items():
        write_script(tools / remote_names[name], f'exec {shlex.quote(compiler)} "$@"')
    folder = empty_folder(tools / "distcc-state")
    (folder / "trial.cpp").write_text("int trial;\n")
    env = {"DISTCC_DIR": str(folder), "DISTCC_BACKOFF_PERIOD": "60", "DISTCC_IO_TIMEOUT": "600"}
    trial = ["timeout", "20", distcc, remote_names["g++"], "-c", "trial.cpp", "-o", "trial.o"]
    only_remote = {"PATH": f"{tools}:{os.environ['PATH']}", "DISTCC_FALLBACK": "0", "DISTCC_SKIP_LOCAL_RETRY": "1"}
    usable = []
    for host in hosts:
        trial_env = {**os.environ, **env, **only_remote, "DISTCC_HOSTS": host}
        if subprocess.run(trial, cwd=folder, env=trial_env, capture_output=True).returncode:
            step.warn(msg("the worker {0} is not used: it does not answer, or has another compiler", host))
        else:
            usable.append(host)
    if not usable:
        return Workers()
    env["DISTCC_HOSTS"] = f"--localslots={jobs} --localslots_cpp={jobs} {' '.join(usable)} localhost/{jobs}"
    remote_jobs = sum(int(host.partition("/")[2] or _JOBS_PER_WORKER) for host in usable)
    return Workers(env, remote_jobs, {path: [distcc, remote_names[name]] for name, path in compilers.items()})
