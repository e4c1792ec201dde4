"""Resolves Python requirements to pinned wheels in the cache, and links those into a folder. It installs nothing."""

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from npubuild import step
from npubuild.actions.job import Job, as_user
from npubuild.errors import Problem
from npubuild.files import empty_folder, link, replacing, sha256_of

_INDEX_HINT = (
    "If the index does not answer, name a mirror:\n"
    "  pip_index=https://repo.huaweicloud.com/repository/pypi/simple\n"
    "  pip_index=https://pypi.tuna.tsinghua.edu.cn/simple"
)
# pip's --platform and --python-version choose wheels, but it still reads environment markers from the running Python.
_PIP_FOR_ANOTHER_BOX = """\
import platform, runpy, sys
arch, version = sys.argv.pop(1), sys.argv.pop(1) + ".0"
platform.machine, platform.python_version = lambda: arch, lambda: version
platform.python_version_tuple = lambda: tuple(version.split("."))
runpy.run_module("pip", run_name="__main__")
"""
Wheels = dict[str, dict[str, str]]


def pip_command(python: str) -> list[str]:
    """npubuild's own pip, working on another interpreter, which then needs neither pip nor ensurepip."""
    return [sys.executable, "-m", "pip", "--python", python, "--disable-pip-version-check", "--no-input"]


def pip_environment() -> dict[str, str]:
    env = as_user("PYTHONUSERBASE", "LD_LIBRARY_PATH") | {"PIP_NO_CACHE_DIR": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    return {name: value for name, value in env.items() if name != "PYTHONPATH"}


def install_offline(python: str, *words: str | Path) -> None:
    """pip.conf is for finding packages: its `user` or `target` must not redirect an install."""
    env = {name: value for name, value in pip_environment().items() if not name.startswith("PIP_")}
    options = ("--no-index", "--no-cache-dir", "--no-compile", "--no-warn-script-location", "--root-user-action=ignore")
    step.run([*pip_command(python), "install", *options, *words], env=env | {"PIP_CONFIG_FILE": os.devnull})


def perform(job: Job) -> None:
    asked = {"python": job.spec["version"], "arch": job.target["arch"], "requirements": job.spec["requirements"]}
    wheels = _pinned(job)
    if job.refresh or any(job.pin.get(key) != value for key, value in asked.items()):
        job.require_unlocked(", ".join(asked["requirements"]))
        wheels = _resolve(job, {} if job.refresh else wheels)
    elif missing := {name: wheel for name, wheel in wheels.items() if not _is_cached(job, wheel)}:
        lines = [f"{name}=={_version(wheel)} --hash=sha256:{wheel['sha256']}" for name, wheel in missing.items()]
        if _download(job, lines, [], "--no-deps", "--require-hashes") is None:
            raise Problem("pip could not fetch the wheels that the lock pins", fix=_INDEX_HINT)
    into = empty_folder(Path(job.spec["into"]).absolute() / "wheels")
    for wheel in wheels.values():
        link(into / wheel["file"], _cached(job, wheel))
        os.utime(_cached(job, wheel).parent)
    step.publish(wheel_files=sorted(into.iterdir()))
    step.made(*into.iterdir())
    step.tell("pin", {**asked, "wheels": wheels})


def _pinned(job: Job) -> Wheels:
    wheels = job.pin.get("wheels") or {}
    for name, wheel in wheels.items():
        about = f"{wheel.get('sha256')}/{wheel.get('file')}" if isinstance(wheel, dict) else ""
        if not re.fullmatch(r"[0-9a-f]{64}/\w[\w.+!]*-[\w.+!-]+\.whl", about):
            raise Problem(f"the lock's pin of {name} is damaged", fix="Restore npubuild.lock, or delete it.")
    return dict(wheels)


def _cached(job: Job, wheel: dict[str, str]) -> Path:
    return Path(job.cache, "wheels", wheel["sha256"], wheel["file"])


def _is_cached(job: Job, wheel: dict[str, str]) -> bool:
    return _cached(job, wheel).is_file() and sha256_of(_cached(job, wheel)) == wheel["sha256"]


def _version(wheel: dict[str, str]) -> str:
    return wheel["file"].split("-")[1]


def _name(text: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", text)[0]).lower()


def _resolve(job: Job, old: Wheels) -> Wheels:
    """Keeps the versions of the packages that the change does not name, if they still fit."""
    requirements = job.spec["requirements"]
    touched = {_name(line) for line in set(requirements) ^ set(job.pin.get("requirements", ()))}
    kept = [f"{name}=={_version(wheel)}" for name, wheel in old.items() if name not in touched]
    for constraints in [kept, []] if kept else [[]]:
        if (wheels := _download(job, requirements, constraints)) is not None:
            return wheels
    raise Problem(f"pip could not fetch {', '.join(requirements)}", fix=_INDEX_HINT)


def download_command(python: str, arch: str, version: str) -> list[str]:
    """`pip download` for an interpreter here, or else for that version of Python on that architecture."""
    if python and arch == platform.machine():
        return [*pip_command(python), "download"]
    # glibc 2.34 is that of openEuler 22.03, the oldest system in use on these boxes.
    tags = [f"linux_{arch}", f"manylinux2014_{arch}", *(f"manylinux_2_{minor}_{arch}" for minor in range(17, 35))]
    options = [f"--python-version={version}", *(f"--platform={tag}" for tag in tags)]
    return [sys.executable, "-c", _PIP_FOR_ANOTHER_BOX, arch, version, "--no-input", "download", *options]


def _download(job: Job, requirements: list[str], constraints: list[str], *options: str) -> Wheels | None:
    job.require_network(", ".join(line.split()[0] for line in requirements))
    env, index = pip_environment(), job.settings["pip_index"]
    if os.path.isdir(index):
        options += ("--no-index", "--find-links", index)
    else:
        env |= {"PIP_INDEX_URL": index} if index else {}  # not an argument, where `ps` would show its password
        options += tuple(f"--extra-index-url={url}" for url in job.spec["extra_indexes"])
    with tempfile.TemporaryDirectory() as folder:
        for name, lines in (("requirements", requirements), ("constraints", constraints)):
            Path(folder, name).write_text("".join(f"{line}\n" for line in lines))
        print("pip download", *requirements)
        files = ["-r", "requirements", "-c", "constraints", "--dest", "wheels"]
        pip = download_command(job.spec.get("python", ""), job.target["arch"], job.spec["version"])
        command = [*pip, "--only-binary=:all:", "--progress-bar=off", *files, *options]
        if subprocess.call(command, cwd=folder, env=env):
            return None
        wheels = {}
        for path in Path(folder, "wheels").iterdir():
            wheel = wheels[_name(path.name.split("-")[0])] = {"file": path.name, "sha256": sha256_of(path)}
            with replacing(_cached(job, wheel)) as draft:
                shutil.move(path, draft)
        return wheels
