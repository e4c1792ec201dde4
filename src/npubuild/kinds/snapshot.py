"""Implements `snapshot`, which syncs a build tree with what git sees in a person's folder, and adds patches."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypedDict

from npubuild import step
from npubuild.core import Problem, msg, some_of
from npubuild.core.document import Data
from npubuild.core.environment import users_environment
from npubuild.core.job import Job
from npubuild.kinds.base import StepView, path_in
from npubuild.kinds.base_patching import CheckoutKind, Reading
from npubuild.trees.build_tree import BuildTree
from npubuild.trees.history import History
from npubuild.trees.ownership import UsersFiles
from npubuild.trees.repository import inside_tree
from npubuild.trees.snapshot import Leftovers, Snapshot


class SnapshotSpec(TypedDict):
    of: str
    into: str
    patches: list[str]
    leftovers: list[str]
    leftover_mode: str
    # Each is PATH=FOLDER.
    elsewhere: list[str]


class TakeSnapshot(CheckoutKind):
    texts = ("of", "into", "cloned_by", "leftover_mode")
    lists = ("patches", "leftovers", "elsewhere")
    required = ("of", "into")
    patterns = {"leftover_mode": "[0-7]{3}"}
    publishes = ("tree", "applied", "commits", "urls")
    depends_on_location = True

    def cloned_by(self, value: Data) -> str:
        return str(value.get("cloned_by", ""))

    def patched_folder(self, view: StepView) -> Path:
        return path_in(view, "of").resolve()

    def folder(self, view: StepView) -> Path:
        return path_in(view, "into")

    def users_files(self, folder: Path, state: Path, is_made: object) -> UsersFiles:
        return UsersFiles() if BuildTree.is_at(folder) else UsersFiles([path.name for path in folder.iterdir()])

    def snapshot(self, view: StepView) -> Snapshot:
        memory = BuildTree.checkout_hash_cache(self.folder(view))
        spec: SnapshotSpec = self.resolve(view)
        return Snapshot(self.patched_folder(view), _leftovers(spec), memory, _elsewhere(spec))

    def check_early(self, view: StepView) -> None:
        super().check_early(view)
        checkout, workspace = self.patched_folder(view), view.workspace
        for sources in (checkout, *_elsewhere(self.resolve(view)).values()):
            for name, folder in [
                ("workspace", workspace.root),
                ("workspace", workspace.work),
                ("cache", workspace.cache),
            ]:
                if folder.is_relative_to(sources.resolve()):
                    fix = msg("Its files would count as sources. Pass {0}=DIR with a folder outside.", name)
                    raise Problem(msg("the {0} is inside the sources", name), where=sources, fix=fix)
        if checkout.is_relative_to(self.folder(view).resolve()):
            fix = msg("Name your checkout, which this folder is a copy of.")
            raise Problem(msg("these sources are npubuild's own build tree"), where=checkout, fix=fix)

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

    def urls_read(self, published: Mapping[str, Data]) -> dict[str, str]:
        return {path: url for url, _, path in (line.partition(" ") for line in published.get("urls", ()))}

    def perform(self, job: Job) -> None:
        from npubuild.trees.sync import sync

        spec: SnapshotSpec = job.spec
        patches = [Path(name) for name in spec["patches"]]
        tree = BuildTree(Path(spec["into"]))
        with users_environment():  # so that git ignores what it ignores for the person
            history = sync(Path(spec["of"]), patches, _leftovers(spec), tree, _elsewhere(spec))
        snapshot = history.snapshot
        for path, pinned, actual in history.moved_submodules():
            step.warn(msg("the submodule {0} is at {1}, but its parent pins {2}", path, actual[:12], pinned[:12]))
        if snapshot.left_out:
            note = msg(
                "left out as an earlier build's output (`git add` a file to keep it): {0}",
                some_of(snapshot.left_out, 2),
            )
            step.note(note)
        step.tell("sources", snapshot.digest)
        step.made(tree.state_file)
        step.publish(tree=tree.root, commits=[f"{commit} {path}" for path, commit in sorted(snapshot.commits.items())])
        step.publish(urls=[f"{url} {path}" for path, url in sorted(history.public_urls().items())])
        self.report(patches)


def _leftovers(spec: SnapshotSpec) -> Leftovers:
    return Leftovers(spec["leftovers"], spec.get("leftover_mode", ""))


def _elsewhere(spec: SnapshotSpec) -> dict[str, Path]:
    pairs = (item.partition("=") for item in spec["elsewhere"])
    return {inside_tree(path, "'elsewhere'"): Path(folder) for path, _, folder in pairs}


KIND = TakeSnapshot()
