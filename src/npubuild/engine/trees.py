"""The sources that a step with `tree:` builds in: a build tree, or else a folder in which it builds in place."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TypedDict

from npubuild.core import store
from npubuild.core.contents import differing
from npubuild.core.files import digest_of, remove, sha256_of
from npubuild.core.layout import Workspace
from npubuild.engine.records import output_file
from npubuild.kinds.base_patching import Reading
from npubuild.recipe.model import TreeRules
from npubuild.stages.states import Seen, States, StatesBeforeBuild
from npubuild.step import SAW_SUFFIX
from npubuild.trees.build_tree import BuildTree


class _Told(TypedDict):
    saw: Seen
    products: list[str]


class StepTree:
    """The step builds in a tree that a `snapshot` step keeps."""

    def __init__(self, rules: TreeRules, workspace: Workspace, step: str) -> None:
        self.rules, self._workspace = rules, workspace
        self._saw_file = Path(f"{output_file(workspace, step)}{SAW_SUFFIX}")
        self._root = Path(rules["path"]).resolve()
        # npubuild's own folder, if the tree is one.
        self.scratch: Path | None = self._root

    @cached_property
    def _tree(self) -> BuildTree:
        return BuildTree(self._root)

    @cached_property
    def _told(self) -> _Told | None:
        return store.load_as(self._saw_file, _Told)

    @cached_property
    def _states(self) -> States:
        products = self._told["products"] if self._told else []
        return States(self._workspace.work, self._root, BuildTree.states_memory(self._root), products)

    def look_outside(self) -> None:
        """Does the slow part of `read` ahead. It does not read the tree, so a snapshot may be updating that."""
        for name in self._told["saw"] if self._told else ():
            if not self._states.is_in_tree(name[1:]):
                self._states.of(name)

    def read(self) -> Reading:
        if self._told is None:
            return Reading(digest_of([self._tree.files_used(self.rules["unused"]), self._checkout]))
        before, saw = StatesBeforeBuild(self._states, self._tree.files), self._told["saw"]
        top = self._states.tree_name[:-1]
        sources = {name: state for name, state in saw.items() if name.startswith(top, 1)}
        # One edited source is reason enough, and saves a look at thousands of files outside.
        names = before.differing(sources) or before.differing({n: saw[n] for n in saw.keys() - sources.keys()})
        return self._reading_of({name: before.of(name) for name in names})

    @property
    def _checkout(self) -> str:
        return self._workspace.portable(self._tree.checkouts_text)

    def _reading_of(self, changed: Seen) -> Reading:
        places = {self._states.local(name[1:]).removeprefix(self._states.tree) or "." for name in changed}
        paths = sorted(places, key=len)
        return Reading(digest_of([sha256_of(self._saw_file), changed, self._checkout]), lambda: paths[::-1])

    def output_files(self) -> list[Path]:
        return [self._tree.root / name for name in self._tree.extra_files()]

    def message_rewriter(self) -> Callable[[bytes], bytes]:
        from npubuild.trees.error_places import MessageRewriter

        return MessageRewriter(self._tree)

    def before_step(self) -> None:
        remove(self._saw_file)

    def after_step(self, is_checked: bool) -> Reading:
        """Its `changed` are the files that changed while the step ran. `is_checked` is as for `step.saw`."""
        return self._reading_of({}) if is_checked else self.read()

    def checkouts(self) -> dict[str, str]:
        return self._tree.checkouts

    def commits_and_edits(self) -> tuple[dict[str, str], dict[str, str]]:
        return self._tree.origin["commits"], self._tree.origin["edits"]


class InPlaceTree(StepTree):
    """The step builds among the sources themselves."""

    def __init__(self, rules: TreeRules, workspace: Workspace) -> None:
        from npubuild.trees.in_place import SourceTree

        self.rules, self._workspace = rules, workspace
        self._sources = SourceTree(Path(rules["path"]), workspace.state, rules)
        self.scratch = None

    def look_outside(self) -> None:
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
