"""Stores a recipe's artifact in the cache, checks it, and restores it. The engine asks for these; recipes do not."""

import os
import tarfile
from pathlib import Path

from npubuild import step, store
from npubuild.actions.job import Job
from npubuild.errors import Problem
from npubuild.files import empty_folder, locked, remove, replacing, sha256_of
from npubuild.sources.archives import extract


def perform(job: Job) -> int:
    entry, path = Path(job.spec["entry"]), Path(job.spec["path"])
    archive, about = entry / "artifact.tar", entry / "about.json"
    with locked(entry):
        if job.spec["action"] == "store":
            with replacing(entry) as draft:
                draft.mkdir()
                with tarfile.open(draft / archive.name, "w") as tar:
                    tar.add(path, arcname=".", filter=_relocatable)
                store.save(draft / about.name, {"sha256": sha256_of(draft / archive.name), "pins": job.spec["pins"]})
                remove(entry)
        elif job.spec["action"] == "verify":
            if not archive.is_file() or sha256_of(archive) != store.load(about).get("sha256"):
                step.warn(f"the cached {entry.name} is damaged, so it is built again")
                remove(entry)
                return 1
        else:
            with replacing(path) as draft:
                extract(archive, empty_folder(draft))
                remove(path)
            os.utime(entry)
            step.tell("pin", store.load(about)["pins"])
    return 0


def _relocatable(member: tarfile.TarInfo) -> tarfile.TarInfo:
    target = os.path.normpath(os.path.join(os.path.dirname(member.name), member.linkname))
    if member.issym() and target.startswith(("/", "../")):
        raise Problem(f"{member.name} links outside the artifact, so it would not work elsewhere")
    return member
