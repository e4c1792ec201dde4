"""`snapshot`: brings a build tree to what git sees in a person's folder, with patches on top."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypedDict

from npubuild import step
from npubuild.document import Data
from npubuild.errors import Problem, some_of
from npubuild.job import Job, users_environment
from npubuild.kinds.base import Belongings, Reading, StepView, path_in
from npubuild.kinds.patch import AppliesPatches
from npubuild.sources.build_tree import BuildTree
from npubuild.sources.history import History
from npubuild.sources.snapshot import Leftovers, Snapshot


class Spec(TypedDict):
    of: str
    into: str
    patches: list[str]
    leftovers: list[str]
    leftover_mode: str


class TakeSnapshot(AppliesPatches):
    texts = ("of", "into", "cloned_by", "leftover_mode")
    lists = ("patches", "leftovers")
    required = ("of", "into")
    patterns = {"leftover_mode": "[0-7]{3}"}
    publishes = ("tree", "applied", "commits")
    depends_on_location = True

    def cloned_by(self, value: Data) -> str:
        return str(value.get("cloned_by", ""))

    def checkout(self, view: StepView) -> Path:
        return path_in(view, "of").resolve()

    def patched_folder(self, view: StepView) -> Path:
        return self.checkout(view)

    def folder(self, view: StepView) -> Path:
        return path_in(view, "into")

    def belongings(self, folder: Path, state: Path, is_made: object) -> Belongings:
        return Belongings() if BuildTree.is_at(folder) else Belongings([path.name for path in folder.iterdir()])

    def snapshot(self, view: StepView) -> Snapshot:
        memory = BuildTree.checkout_memory(self.folder(view))
        return Snapshot(self.checkout(view), _leftovers(self.resolve(view)), memory)

    def check_early(self, view: StepView) -> None:
        super().check_early(view)
        checkout, workspace = self.checkout(view), view.workspace
        for name, folder in [("workspace", workspace.root), ("workspace", workspace.work), ("cache", workspace.cache)]:
            if folder.is_relative_to(checkout):
                fix = f"Its files would count as sources. Pass {name}=DIR with a folder outside."
                raise Problem(f"the {name} is inside the sources", where=checkout, fix=fix)
        if checkout.is_relative_to(self.folder(view).resolve()):
            fix = "Name your checkout, which this folder is a copy of."
            raise Problem("these sources are npubuild's own build tree", where=checkout, fix=fix)

    def read_sources(self, view: StepView) -> Reading:
        try:
            snapshot = self.snapshot(view)
        except Problem as problem:  # an earlier step may bring what is missing; else this one reports it
            return Reading(problem.what)
        return Reading(
            snapshot.digest,
            lambda: BuildTree(self.folder(view)).changes_in(snapshot),
            History(snapshot).differences_from,
        )

    def commits_read(self, published: Mapping[str, Data]) -> dict[str, str]:
        commits = {}
        for line in published.get("commits", ()):
            commit, _, path = line.partition(" ")
            commits[path] = commit
        return commits

    def perform(self, job: Job) -> None:
        from npubuild.sources.sync import sync

        spec: Spec = job.spec
        patches = [Path(name) for name in spec["patches"]]
        tree = BuildTree(Path(spec["into"]))
        with users_environment():  # so that git ignores what it ignores for the person
            history = sync(Path(spec["of"]), patches, _leftovers(spec), tree)
        snapshot = history.snapshot
        for path, pinned, actual in history.moved_submodules():
            step.warn(f"the submodule {path} is at {actual[:12]}, but its parent pins {pinned[:12]}")
        if snapshot.left_out:
            step.note(
                f"left out as an earlier build's output (`git add` a file to keep it): {some_of(snapshot.left_out, 2)}"
            )
        step.tell("sources", snapshot.digest)
        step.made(tree.state_file)
        step.publish(tree=tree.root, commits=[f"{commit} {path}" for path, commit in sorted(snapshot.commits.items())])
        self.report(patches)


def _leftovers(spec: Spec) -> Leftovers:
    return Leftovers(spec["leftovers"], spec.get("leftover_mode", ""))


KIND = TakeSnapshot()
