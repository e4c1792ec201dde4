"""The sources that a step with `tree:` builds in: a build tree, or else a folder in which it builds in place."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from npubuild import store
from npubuild.files import digest_of, sha256_of
from npubuild.kinds.base import Reading
from npubuild.recipe.model import TreeRules
from npubuild.sources.build_tree import BuildTree
from npubuild.sources.contents import differing
from npubuild.workspace import Workspace


class StepTree:
    """The step builds in a tree that a `snapshot` step keeps."""

    def __init__(self, rules: TreeRules, workspace: Workspace) -> None:
        self._rules, self._workspace = rules, workspace
        self._root = Path(rules["path"]).resolve()
        # npubuild's own folder, if the tree is one.
        self.scratch: Path | None = self._root

    @cached_property
    def _tree(self) -> BuildTree:
        return BuildTree(self._root)

    def read(self) -> Reading:
        """The answer is remembered, since a large tree's listing is slow to load and to filter."""
        state_file = BuildTree.state_file_of(self._root)
        memory = state_file.with_name(f"used-{digest_of(self._rules['unused'])[:16]}.json")
        listing = [sha256_of(state_file) if state_file.exists() else "", str(self._workspace.root)]
        known = store.load(memory)
        if known.get("listing") != listing or "digest" not in known:
            checkout = self._workspace.portable(self._tree.origin["checkout"])
            known = {"listing": listing, "digest": digest_of([self._tree.files_used(self._rules["unused"]), checkout])}
            with suppress(OSError):
                store.save(memory, known)
        return Reading(str(known["digest"]))

    def output_files(self) -> list[Path]:
        return [self._tree.root / name for name in self._tree.extra_files()]

    def message_rewriter(self) -> Callable[[bytes], bytes]:
        from npubuild.sources.signposts import MessageRewriter

        return MessageRewriter(self._tree)

    def before_step(self) -> None:
        pass

    def after_step(self) -> list[str]:
        """Returns the sources that changed while the step ran."""
        return []

    def commits_and_edits(self) -> tuple[dict[str, str], dict[str, str]]:
        return self._tree.origin["commits"], self._tree.origin["edits"]


class InPlaceTree(StepTree):
    """The step builds among the sources themselves."""

    def __init__(self, rules: TreeRules, workspace: Workspace) -> None:
        from npubuild.in_place import SourceTree

        self._workspace = workspace
        self._sources = SourceTree(Path(rules["path"]), workspace.state, rules)
        self.scratch = None

    def read(self) -> Reading:
        sources = self._sources.sources()
        return Reading(digest_of(sources), lambda: differing(self._sources.built, sources))

    def output_files(self) -> list[Path]:
        return [self._sources.root / name for name in self._sources.generated]

    def message_rewriter(self) -> Callable[[bytes], bytes]:
        return lambda output: output

    def before_step(self) -> None:
        self._sources.begin_build()

    def after_step(self) -> list[str]:
        self._sources.end_build()
        return self.read().changed()

    def commits_and_edits(self) -> tuple[dict[str, str], dict[str, str]]:
        from npubuild.in_place import made_by_steps
        from npubuild.sources.history import History
        from npubuild.sources.snapshot import Leftovers, Snapshot
        from npubuild.sources.sync import describe_edits

        snapshot = Snapshot(self._sources.root, Leftovers())
        is_made = made_by_steps(self._sources.root, self._workspace.state)
        edits = describe_edits(History(snapshot))
        return snapshot.commits, {name: sha256 for name, sha256 in edits.items() if not is_made(name)}


def open_tree(rules: TreeRules, workspace: Workspace) -> StepTree:
    if BuildTree.is_at(Path(rules["path"])):
        return StepTree(rules, workspace)
    return InPlaceTree(rules, workspace)
