"""Implements `patch`, which applies exactly the given patches in one of the recipe's own folders."""

from pathlib import Path
from typing import TypedDict

from npubuild import step
from npubuild.core.job import Job
from npubuild.kinds.base import StepView, path_in
from npubuild.kinds.base_patching import PatchingKind
from npubuild.trees.snapshot import Leftovers, Snapshot


class PatchSpec(TypedDict):
    tree: str
    patches: list[str]


class Patch(PatchingKind):
    texts = ("tree",)
    lists = ("patches",)
    required = ("tree",)
    publishes = ("applied",)

    def patched_folder(self, view: StepView) -> Path:
        return path_in(view, "tree")

    def snapshot(self, view: StepView) -> Snapshot:
        from npubuild.trees.in_place import SourceTree

        folder = self.patched_folder(view)
        output = SourceTree(folder, view.workspace.state).output_patterns()
        return Snapshot(folder, Leftovers(output))

    def perform(self, job: Job) -> None:
        from npubuild.trees.in_place import PatchedFolder

        spec: PatchSpec = job.spec
        patches = [Path(name) for name in spec["patches"]]
        folder = PatchedFolder(Path(spec["tree"]).resolve(), Path(job.state))
        folder.apply(patches)
        for name in sorted(folder.after):
            print(f"patched {name}")
        step.watch(*(folder.root / name for name in folder.after))
        self.report(patches)


KIND = Patch()
