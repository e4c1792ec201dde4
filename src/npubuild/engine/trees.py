"""Tracks the sources of a step with `tree:`, which are a build tree or a folder in which it builds in place."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TypedDict

from npubuild.core import store
from npubuild.core.contents import differing
from npubuild.core.files import digest_of, remove, sha256_of
from npubuild.core.layout import Workspace
from npubuild.engine.records import output_file
from npubuild.incremental.tracing.observations import CleanState, DiskState, Observations, decode, encode
from npubuild.kinds.base_patching import Reading
from npubuild.recipe.model import TreeRules
from npubuild.step import inputs_file
from npubuild.trees.build_tree import BuildTree


class _ReportedInputs(TypedDict):
    saw: dict[str, str]
    products: list[str]


class StepTree:
    """Tracks a build tree that a `snapshot` step keeps up to date."""

    def __init__(self, rules: TreeRules, workspace: Workspace, step: str) -> None:
        self.rules, self._workspace = rules, workspace
        self._inputs_file = inputs_file(workspace.state, Path(output_file(workspace, step)))
        self._root = Path(rules["path"]).resolve()
        # npubuild's own folder, if the tree is one.
        self.scratch: Path | None = self._root

    @cached_property
    def _tree(self) -> BuildTree:
        return BuildTree(self._root)

    @cached_property
    def _reported(self) -> _ReportedInputs | None:
        return store.load_as(self._inputs_file, _ReportedInputs)

    @cached_property
    def _disk(self) -> DiskState:
        products = self._reported["products"] if self._reported else []
        return DiskState(self._workspace.work, self._root, BuildTree.build_hash_cache(self._root), products)

    @cached_property
    def _inputs(self) -> tuple[Observations, Observations]:
        """Return the step's inputs inside the tree, and those outside."""
        inputs = decode(self._reported["saw"]) if self._reported else {}
        inside = {each: state for each, state in inputs.items() if self._disk.is_in_tree(each.path)}
        return inside, {each: state for each, state in inputs.items() if each not in inside}

    def hash_outside_files(self) -> None:
        """Do the slow part of `read` in advance. It does not read the tree, so a snapshot may be updating that."""
        for observation in self._inputs[1]:
            self._disk.state_of(observation)

    def read(self) -> Reading:
        if self._reported is None:
            return Reading(digest_of([self._tree.files_used(self.rules["unused"]), self._checkout]))
        clean, (inside, outside) = CleanState(self._disk, self._tree.files), self._inputs
        # One edited source is reason enough, and saves a look at thousands of files outside.
        changed = clean.changed(inside) or clean.changed(outside)
        return self._reading_of({each: clean.state_of(each) for each in changed})

    @property
    def _checkout(self) -> str:
        return self._workspace.portable(self._tree.checkouts_text)

    def _reading_of(self, changed: Observations) -> Reading:
        places = {self._disk.absolute(each.path).removeprefix(self._disk.tree) or "." for each in changed}
        paths = sorted(places, key=len)
        return Reading(digest_of([sha256_of(self._inputs_file), encode(changed), self._checkout]), lambda: paths[::-1])

    def output_files(self) -> list[Path]:
        return [self._tree.root / name for name in self._tree.extra_files()]

    def message_rewriter(self) -> Callable[[bytes], bytes]:
        from npubuild.trees.error_places import MessageRewriter

        return MessageRewriter(self._tree)

    def before_step(self) -> None:
        remove(self._inputs_file)

    def after_step(self, is_checked: bool) -> Reading:
        """Read the tree again, to find files that changed while the step ran. See `step.report_inputs`."""
        return self._reading_of({}) if is_checked else self.read()

    def checkouts(self) -> dict[str, str]:
        return self._tree.checkouts

    def commits_and_edits(self) -> tuple[dict[str, str], dict[str, str]]:
        return self._tree.origin["commits"], self._tree.origin["edits"]


class InPlaceTree(StepTree):
    """Tracks sources among which the step builds in place."""

    def __init__(self, rules: TreeRules, workspace: Workspace) -> None:
        from npubuild.trees.in_place import SourceTree

        self.rules, self._workspace = rules, workspace
        self._sources = SourceTree(Path(rules["path"]), workspace.state, rules)
        self.scratch = None

    def hash_outside_files(self) -> None:
        pass

    def read(self) -> Reading:
        sources = self._sources.sources()
        return Reading(digest_of(sources), lambda: differing(self._sources.built, sources))

    def output_files(self) -> list[Path]:
        return [self._sources.root / name for name in self._sources.generated]

    def message_rewriter(self) -> Callable[[bytes], bytes]:
        return lambda output: output

    def before_step(self) -> None:
        self._sources.begin_build()

    def after_step(self, is_checked: bool) -> Reading:
        self._sources.end_build()
        return self.read()

    def checkouts(self) -> dict[str, str]:
        return {".": str(self._sources.root)}

    def commits_and_edits(self) -> tuple[dict[str, str], dict[str, str]]:
        from npubuild.trees.history import History
        from npubuild.trees.in_place import made_by_steps
        from npubuild.trees.snapshot import Leftovers, Snapshot
        from npubuild.trees.sync import describe_edits

        snapshot = Snapshot(self._sources.root, Leftovers())
        is_made = made_by_steps(self._sources.root, self._workspace.state)
        edits = describe_edits(History(snapshot))
        return snapshot.commits, {name: sha256 for name, sha256 in edits.items() if not is_made(name)}


def open_tree(rules: TreeRules, workspace: Workspace, step: str) -> StepTree:
    if BuildTree.is_at(Path(rules["path"])):
        return StepTree(rules, workspace, step)
    return InPlaceTree(rules, workspace)
