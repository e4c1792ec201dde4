"""Implements `pip`, which resolves requirements to pinned wheels in the cache, and links those into a folder."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from npubuild import step
from npubuild.cache.entries import discard, using
from npubuild.core import Problem, document, msg
from npubuild.core.files import digest_of, empty_folder, link, replacing, sha256_of
from npubuild.core.job import Job, Pin
from npubuild.core.redact import without_credentials
from npubuild.kinds.base import StepView, path_in
from npubuild.kinds.base_fetching import FetchingKind, Part, Source


class _PipFailed(Exception):
    """Reports a failure of pip. Its text says what to do."""


class PipSpec(TypedDict):
    python: str
    version: str
    into: str
    requirements: list[str]
    extra_indexes: list[str]


class Wheel(TypedDict):
    file: str
    sha256: str


# By the package's name.
Wheels = dict[str, Wheel]


class Pip(FetchingKind):
    texts = ("python", "version", "into")
    lists = ("requirements", "extra_indexes")
    required = ("version", "requirements", "into")
    unkeyed = ("extra_indexes", "python")
    publishes = ("wheel_files", "wheel_hashes")
    follows_upstream = True
    lists_values = False  # its pin says the same

    def cache_entries(self, pin: Pin) -> list[str]:
        return [f"wheels/{wheel['sha256']}" for wheel in _wheels_in(pin).values()]

    def parts_in(self, pin: Pin) -> list[Part]:
        return [Part("python package", name, _version(each), each["sha256"]) for name, each in _wheels_in(pin).items()]

    def sources(self, view: StepView) -> list[Source]:
        from npubuild.fetch.indexes import PYPI, configured_index

        index = view.settings["pip_index"] or configured_index(os.environ) or PYPI
        return [Source(f"{index}/pip/" if index.startswith("http") else index, "pip_index")]

    def folder(self, view: StepView) -> Path:
        return path_in(view, "into") / "wheels"

    def perform(self, job: Job) -> None:
        spec: PipSpec = job.spec
        request = {"python": spec["version"], "arch": job.arch, "requirements": _public(spec["requirements"])}
        if pin := job.pin_for(request):
            wheels = _wheels_in(pin)
            _fetch_pinned(job, wheels)
        else:
            _refuse_a_lock_of_another_architecture(job)
            job.require_unlocked(", ".join(spec["requirements"]))
            wheels = _resolve(job, {} if job.refresh else _wheels_in(job.pin))
        into = empty_folder(Path(spec["into"]).absolute() / "wheels")
        for wheel in wheels.values():
            link(into / wheel["file"], _cached(job, wheel))
            with suppress(OSError):  # it may be another user's
                os.utime(_cached(job, wheel).parent)
        step.publish(wheel_files=sorted(into.iterdir()))
        # A file's name alone would not make later steps run again when its content changes.
        step.publish(wheel_hashes=digest_of(wheels))
        step.made(*into.iterdir())
        step.tell("pin", {**request, "wheels": wheels})


def _refuse_a_lock_of_another_architecture(job: Job) -> None:
    if job.locked and job.pin.get("arch", job.arch) != job.arch:
        what = msg("locked=true, but the lock has wheels only for {0}, and this is {1}", job.pin["arch"], job.arch)
        fix = msg("Run once without locked=true, and commit the lock. It then serves both.")
        raise Problem(what, fix=fix)


def _public(requirements: list[str]) -> list[str]:
    """Return requirements as the lock has them. A wheel that is given by its path keeps only its name and hash."""
    return [without_credentials(re.sub(r" @ file://\S*/", " @ ", line)) for line in requirements]


def _wheels_in(pin: Pin) -> Wheels:
    wheels = {}
    for name, given in document.fields(pin.get("wheels"), msg("'wheels' in the lock")).items():
        fields = given if isinstance(given, dict) else {}
        wheel = Wheel(file=str(fields.get("file")), sha256=str(fields.get("sha256")))
        if not re.fullmatch(r"[0-9a-f]{64}/\w[\w.+!]*-[\w.+!-]+\.whl", f"{wheel['sha256']}/{wheel['file']}"):
            fix = msg("Restore npubuild.lock, or delete it.")
            raise Problem(msg("the lock's pin of {0} is damaged", name), fix=fix)
        wheels[name] = wheel
    return wheels


def _cached(job: Job, wheel: Wheel) -> Path:
    return Path(job.cache, "wheels", wheel["sha256"], wheel["file"])


def _version(wheel: Wheel) -> str:
    from packaging.utils import parse_wheel_filename

    return str(parse_wheel_filename(wheel["file"])[1])


def _name(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def _fetch_pinned(job: Job, wheels: Wheels) -> None:
    missing = []
    by_path = {_name(line): line.partition("#")[0] for line in job.spec["requirements"] if " @ file://" in line}
    for name, wheel in wheels.items():
        if not _is_whole(_cached(job, wheel), wheel):
            missing.append(f"{by_path.get(name, f'{name}=={_version(wheel)}')} --hash=sha256:{wheel['sha256']}")
    try:
        if missing:
            _download(job, missing, [], "--no-deps", "--require-hashes")
    except _PipFailed as failure:
        raise Problem(msg("pip could not fetch the wheels that the lock pins"), fix=str(failure)) from None


def _resolve(job: Job, old: Wheels) -> Wheels:
    """Resolve the requirements. Keep the versions of the packages that have not changed, if they still fit."""
    requirements = job.spec["requirements"]
    old_requirements = document.texts(job.pin.get("requirements"), msg("'requirements' in the lock"))
    touched = {_name(line) for line in set(_public(requirements)) ^ set(old_requirements)}
    kept = [f"{name}=={_version(wheel)}" for name, wheel in old.items() if name not in touched]
    if kept:
        with suppress(_PipFailed):
            return _download(job, requirements, kept)
    try:
        return _download(job, requirements, [])
    except _PipFailed as failure:
        raise Problem(msg("pip could not fetch {0}", ", ".join(requirements)), fix=str(failure)) from None


def _download(job: Job, requirements: list[str], constraints: list[str], *options: str) -> Wheels:
    import tempfile

    from packaging.utils import parse_wheel_filename

    from npubuild.fetch import indexes
    from npubuild.host.pip import download_command, pip_environment, use_index

    job.require_network(", ".join(line.split()[0] for line in requirements))
    spec: PipSpec = job.spec
    env = pip_environment()
    options += tuple(use_index(env, job.pip_index, spec["extra_indexes"]))
    with tempfile.TemporaryDirectory() as folder:
        for name, lines in (("requirements", requirements), ("constraints", constraints)):
            Path(folder, name).write_text("".join(f"{line}\n" for line in lines))
        print("pip download", *requirements)
        files = ["-r", "requirements", "-c", "constraints", "--dest", "wheels"]
        pip = download_command(spec.get("python", ""), job.arch, spec["version"])
        command = [*pip, "--only-binary=:all:", *files, *options]
        if job.pip_index or indexes.configured_index(env) is not None:
            done = indexes.download(command, Path(folder), env)
        else:
            done = indexes.download_from_any([indexes.PYPI, *indexes.MIRRORS_IN_CHINA], command, Path(folder), env)
        if not done.succeeded:
            _explain_what_no_mirror_fixes(job, done.output)
            raise _PipFailed(_advice_on(done.output, spec["version"]))
        wheels: Wheels = {}
        for path in Path(folder, "wheels").iterdir():
            wheel = Wheel(file=path.name, sha256=sha256_of(path))
            _keep(path, wheel, _cached(job, wheel))
            wheels[parse_wheel_filename(path.name)[0]] = wheel
        return wheels


def _advice_on(complaint: str, python: str) -> str:
    from npubuild.fetch.indexes import MIRRORS_IN_CHINA, NO_ANSWER

    if NO_ANSWER.search(complaint):
        choices = "".join(f"\n  pip_index={mirror}" for mirror in MIRRORS_IN_CHINA)
        return msg("The index did not answer. Name a mirror:{0}", choices)
    if lacking := re.search(r"No matching distribution found for (.+)", complaint):
        return msg("The index has no wheel of {0} for Python {1} on this kind of machine.", lacking[1], python)
    return msg("pip's own message above says why.")


def _is_whole(cached: Path, wheel: Wheel) -> bool:
    return cached.is_file() and sha256_of(cached) == wheel["sha256"]


def _keep(path: Path, wheel: Wheel, cached: Path) -> None:
    with using(cached.parent):
        if not _is_whole(cached, wheel):
            discard(cached.parent)
            with replacing(cached) as draft:
                shutil.move(path, draft)


def _explain_what_no_mirror_fixes(job: Job, complaint: str) -> None:
    if untrusted := re.search(r"located at (\S+) is not a trusted or secure host", complaint):
        raise Problem(msg("pip has ignored the index at {0}", untrusted[1]))
    pinned = {wheel["sha256"]: wheel["file"] for wheel in _wheels_in(job.pin).values()}
    for expected, found in re.findall(r"Expected sha256 (\w+)\s+Got +(\w+)", complaint):
        if expected in pinned:
            what = msg(
                "the index's {0} has the sha256 {1}, and the lock pins {2}", pinned[expected], found[:12], expected[:12]
            )
            fix = msg("The file was replaced or is damaged. If you trust the new one: {program} update {0}", job.step)
            raise Problem(what, fix=fix)


KIND = Pip()
