"""Makes a tree carry exactly the given patches."""

from pathlib import Path

from npubuild import step
from npubuild.actions.job import Job
from npubuild.files import sha256_of
from npubuild.sources.patching import PatchedTree


def perform(job: Job) -> None:
    patches = [Path(name) for name in job.spec["patches"]]
    tree = PatchedTree(Path(job.spec["tree"]).resolve(), Path(job.state))
    tree.apply(patches)
    for name in sorted(tree.after):
        print(f"patched {name}")
    step.watch(*(tree.tree / name for name in tree.after))
    step.publish(applied=[path.stem for path in patches])
    step.tell("pin", {path.name: sha256_of(path) for path in patches})
