"""Migrates a workspace when it is opened. Most of this is for the first release's records and notes."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import NamedTuple

from npubuild.core import Problem, store
from npubuild.core.contents import ContentIds
from npubuild.core.files import digest_of
from npubuild.engine.assess import Assessor
from npubuild.engine.keys import Assessment, Keys
from npubuild.engine.records import Inputs, Record, artifact_name
from npubuild.engine.work_folders import is_build_folder
from npubuild.engine.workspace_lock import workspace_lock
from npubuild.kinds.base import Kind
from npubuild.kinds.base_patching import CheckoutKind, PatchingKind
from npubuild.migrations.first_release_keys import FirstReleaseKeys
from npubuild.migrations.last_build import migrate_last_build, old_files_in
from npubuild.plan.scope import Pending, Scope
from npubuild.recipe.template import holds
from npubuild.trees.ownership import notes_on

_OLD_FILES = ("records/*.json", "trees/*/tree.json", "trees/*/patches.json", "trees/*/unpacked.json")


class _Upgrade(NamedTuple):
    old_file: Path
    new_file: Path
    content: Mapping[str, object]


def _is_old(path: Path) -> bool:
    """Tell whether a file is the first release's. Later releases end it with a checksum."""
    with suppress(OSError), open(path, "rb") as file:
        file.seek(max(path.stat().st_size - 32, 0))
        return b'"crc32"' not in file.read()
    return False


def migrate_workspace(assessor: Assessor) -> None:
    """Migrate a workspace that has just been opened. A record for other settings waits until those are used again."""
    workspace = assessor.workspace
    with suppress(Problem, OSError):  # the workspace may be busy, or read-only
        upgrades = []
        if any(_is_old(path) for pattern in _OLD_FILES for path in workspace.state.glob(pattern)):
            upgrades = [*_OldRecords(assessor).upgrades(), *_upgrades_of_notes(assessor)]
        if upgrades or old_files_in(workspace):
            with workspace_lock(workspace):
                migrate_last_build(workspace)
                for old_file, new_file, content in (each for each in upgrades if _is_old(each.old_file)):
                    store.save(new_file, content)
                    if old_file != new_file:
                        old_file.unlink()


class _OldRecords:
    """Gives a record today's key, if it has the key that the first release would give its step now."""

    def __init__(self, assessor: Assessor) -> None:
        self._assessor, self._upgraded = assessor, dict[str, Record]()
        self._keys = Keys(assessor.context, self._as_stored)
        self._old_keys = FirstReleaseKeys(assessor.context, self._as_stored)

    def upgrades(self) -> Iterator[_Upgrade]:
        plan, records = self._assessor.plan, self._assessor.records
        for node in (plan.nodes[name] for name in plan.order(plan.steps)):
            step = node.step
            if self._assessor.completes_artifact(step.id):
                self._upgrade(artifact_name(step.recipe), methodcaller("artifact_inputs", step.recipe))
            self._upgrade(step.id, methodcaller("step_inputs", node))
        for name, record in self._upgraded.items():
            yield _Upgrade(records.file_of(name), records.file_of(name), record)

    def _upgrade(self, name: str, inputs_by: Callable[[Keys], Inputs]) -> None:
        records = self._assessor.records
        record = records.get(name) if _is_old(records.file_of(name)) else None
        with suppress(Pending, Problem):
            if record and record["inputs"] == inputs_by(self._old_keys):
                record["inputs"] = inputs_by(self._keys)
                record["key"] = digest_of(record["inputs"])
                self._upgraded[name] = record

    def _as_stored(self, name: str) -> Assessment:
        assessor, step = self._assessor, self._assessor.plan.steps[name]
        if not holds(step.when, Scope(assessor.context, self._keys.published).lookup(step.recipe, keyed=False)):
            return Assessment("off")
        for each in [artifact_name(step.recipe), name] if assessor.artifact_steps(name) else [name]:
            if record := self._upgraded.get(each) or assessor.records.get(each):
                return Assessment("done", record=record, by_artifact=each != name)
        raise Pending(name)


def _upgrades_of_notes(assessor: Assessor) -> Iterator[_Upgrade]:
    for folder in _folders(assessor, Kind) - _folders(assessor, CheckoutKind):
        notes = notes_on(folder, assessor.workspace.state)
        if tree := store.load(notes / "tree.json"):
            generated = ContentIds(folder).listing(tree.get("generated", ()))
            content = {"rules": tree.get("rules", {}), "running": False, "built": {}, "generated": generated}
            yield _Upgrade(notes / "tree.json", notes / "in-place.json", content)
        if patched := store.load(notes / "patches.json"):
            yield _Upgrade(notes / "patches.json", notes / "patched.json", patched)
        if times := store.load(notes / "unpacked.json").get("times"):
            files = ContentIds(folder).listing(times)
            files |= {name: "edited" for name in files if int((folder / name).lstat().st_mtime) != times[name]}
            yield _Upgrade(notes / "unpacked.json", notes / "unpacked.json", {"files": files})


def _folders(assessor: Assessor, of_kind: type[Kind]) -> set[Path]:
    """List the folders that steps of this kind fill, patch or build in."""
    found = []
    for view in map(assessor.view_of_last_run, assessor.plan.steps.values()):
        with suppress(Pending):
            if isinstance(view.kind, of_kind):
                found.append(
                    view.kind.patched_folder(view) if isinstance(view.kind, PatchingKind) else view.kind.folder(view)
                )
                found.append(Path(view.tree["path"]) if view.tree else None)
    return {folder.resolve() for folder in found if folder}


def upgrade_checkouts(assessor: Assessor) -> Iterator[str]:
    """Upgrade the checkouts, and yield messages. This changes a person's files, so the workspace must be locked."""
    workspace = assessor.workspace
    with_old_notes = {path.parent for pattern in _OLD_FILES[1:3] for path in workspace.state.glob(pattern)}
    for checkout in sorted(_folders(assessor, CheckoutKind)) if with_old_notes else ():
        if notes_on(checkout, workspace.state) in with_old_notes:
            from npubuild.migrations.checkouts import upgrade_checkout

            yield from upgrade_checkout(checkout, workspace.state, partial(is_build_folder, workspace))
