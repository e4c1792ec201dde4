"""Decides whether a step is done, and if not, why."""

import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from npubuild.core import Problem, msg, some_of
from npubuild.core.document import Data, located
from npubuild.core.files import digest_of, fingerprint
from npubuild.engine import reasons
from npubuild.engine.keys import Assessment, Keys
from npubuild.engine.lock_file import LockFile
from npubuild.engine.records import Inputs, Record, Records, artifact_name
from npubuild.engine.trees import StepTree, open_tree
from npubuild.kinds import follows_upstream, kind_named
from npubuild.kinds.base_fetching import FetchingKind
from npubuild.kinds.base_patching import CheckoutKind, Reading
from npubuild.plan.graph import Node
from npubuild.plan.resolve import StepInScope
from npubuild.plan.scope import Context, Pending, Scope
from npubuild.recipe.model import Step
from npubuild.recipe.template import holds


class Assessor:
    def __init__(self, context: Context, lock: LockFile, run_anyway: Iterable[str], other_keys: type[Keys]) -> None:
        """Prepare to assess steps. The cache may also have an artifact under a key of the form `other_keys`."""
        self.context, self.lock = context, lock
        self.plan, self.workspace = context.plan, context.workspace
        self.records = Records(context.workspace)
        # Steps that run although they are done.
        self.run_anyway = set(run_anyway)
        self._keys = Keys(context, self._require)
        self._other_keys = other_keys(context, self._require)
        self._settled: dict[str, Assessment] = {}
        self._unsettled: dict[str, Assessment] = {}
        self._ran = set[str]()
        self._artifacts: dict[str, Inputs] = {}
        self._opened_ahead: dict[str, StepTree] = {}
        self._mutex = threading.RLock()

    def assess(self, name: str) -> Assessment:
        with self._mutex:
            if known := self._settled.get(name) or self._unsettled.get(name):
                return known
            try:
                found = self._assess(self.plan.nodes[name])
            except Pending as pending:
                found = Assessment("waits", (msg("waits on {0}", pending.step),))
            if found.by_artifact:  # it also stands for a step that ran before its key was known
                self._settled |= dict.fromkeys(set(self.artifact_steps(name)) - self.run_anyway, found)
            elif found.settled:
                self._settled[name] = found
            else:
                self._unsettled[name] = found
            return found

    def settle(self, name: str, record: Record, by_artifact: bool = False) -> None:
        with self._mutex:
            self._settled[name] = Assessment("done", record=record, by_artifact=by_artifact)
            self._ran.add(name)
            # It may have written what a later step reads, so those are assessed again at their turn.
            for later in set(self.plan.waiting_for(name)) - self._ran:
                self._settled.pop(later, None)
                if self.plan.steps[later].inputs:
                    self._artifacts.pop(self.plan.steps[later].recipe, None)
            self._unsettled.clear()
            self._drop_trees_outdated_by(self.plan.steps[name])

    def open_trees_ahead(self, steps: Iterable[Step]) -> list[StepTree]:
        """Open the trees of the waiting steps before a run, so that their files can be hashed in advance."""
        for step in steps:
            with suppress(Pending, Problem):  # the step's own assessment reports it
                if step.tree and self.assess(step.id).state == "waits" and (rules := self.view_of_last_run(step).tree):
                    self._opened_ahead[step.id] = open_tree(rules, self.workspace, step.id)
        return list(self._opened_ahead.values())

    def _drop_trees_outdated_by(self, step: Step) -> None:
        """Drop the trees that were opened in advance. Any step but their snapshot may have changed their inputs."""
        kind = kind_named(step.kind)
        filled = kind.folder(self.view(step)) if self._opened_ahead and isinstance(kind, CheckoutKind) else None
        opened = self._opened_ahead.items()
        self._opened_ahead = {name: tree for name, tree in opened if filled and tree.scratch == filled.resolve()}

    def settled_names(self) -> set[str]:
        """Return the steps that are known to be settled. This assesses nothing, and never waits."""
        return set(self._settled.copy())

    def finished_record(self, name: str) -> Record | None:
        assessment = self.assess(name)
        return assessment.record if assessment.settled else None

    def is_on(self, step: Step) -> bool:
        """Tell whether a step may run. It may unless its `when` is known to be false."""
        return _may_hold(step, self.scope())

    def counted(self, steps: Iterable[Step]) -> list[Step]:
        """List the steps that make up a build's count. No published value decides that, so the count stays the same."""

        def not_known(step: str, _: str) -> Data:
            raise Pending(step)

        scope = Scope(self.context, not_known, 1)
        return [step for step in steps if _may_hold(step, scope)]

    def scope(self, jobs: int = 1) -> Scope:
        return Scope(self.context, self._keys.published, jobs)

    def view(self, step: Step) -> StepInScope:
        return StepInScope(self.scope(), step)

    def scope_of_last_run(self, jobs: int = 1) -> Scope:
        """Return a scope with the values that steps published when they last ran, even if those are out of date."""

        def published(step: str, name: str) -> Data:
            if values := self.records.last_published(step):
                return self.workspace.local(values.get(name, ""))
            return self._keys.published(step, name)

        return Scope(self.context, published, jobs)

    def view_of_last_run(self, step: Step) -> StepInScope:
        return StepInScope(self.scope_of_last_run(), step)

    def artifact_steps(self, name: str) -> tuple[str, ...]:
        """Return the steps of the artifact that this step helps to make, if any."""
        artifact = self.plan.recipes[self.plan.steps[name].recipe].artifact
        return artifact.steps if artifact and name in artifact.steps else ()

    def completes_artifact(self, name: str) -> bool:
        steps = self.artifact_steps(name)
        return bool(steps) and steps[-1] == name

    def artifact_inputs(self, recipe: str) -> Inputs | None:
        """Return an artifact's inputs, or None if they are not known yet."""
        with self._mutex:
            try:
                if recipe not in self._artifacts:
                    self._artifacts[recipe] = self._keys.artifact_inputs(recipe)
            except Pending:
                return None
            return self._artifacts[recipe]

    def artifact_entries(self, recipe: str) -> list[Path]:
        """List the cache entries that may hold an artifact. A new one goes to the first."""
        with self._mutex:
            inputs = self.artifact_inputs(recipe)
            if inputs is None:
                return []
            keys = map(digest_of, (inputs, self._other_keys.artifact_inputs(recipe)))
        return [self.workspace.cache / "artifacts" / f"{recipe}-{key[:32]}" for key in keys]

    def cloning_step(self, name: str) -> Step | None:
        """Return the step that clones the sources of this one, if it is switched on."""
        step = self.plan.steps[name]
        kind = kind_named(step.kind)
        cloner = kind.cloned_by(step.spec) if isinstance(kind, CheckoutKind) else ""
        if not cloner:
            return None
        return self.plan.steps[self.plan.expand(located(f"{step.recipe}:{cloner}", step.where))[0]]

    def locked_commits(self, name: str) -> dict[str, str]:
        """Return the lock's commits for the repositories that a step reads."""
        cloner = self.cloning_step(name)
        if cloner and isinstance(kind := kind_named(cloner.kind), FetchingKind):
            return kind.commits_in(self.lock.pins.get(cloner.id, {})) or self.lock.commits_of(name)
        return self.lock.commits_of(name)

    def _require(self, step: str) -> Assessment:
        assessment = self.assess(step)
        if not assessment.settled:
            raise Pending(step)
        return assessment

    def _assess(self, node: Node) -> Assessment:
        step = node.step
        if not holds(step.when, self.scope().lookup(step.recipe, keyed=False)):
            for need in node.needs:
                self._require(need)
            return Assessment("off")
        may_use_artifact = self.artifact_steps(step.id) and step.id not in self.run_anyway
        artifact = self.records.get(artifact_name(step.recipe)) if may_use_artifact else None
        if artifact and not self._artifact_faults(step, artifact):
            return Assessment("done", record=artifact, by_artifact=True)
        inputs = self._keys.step_inputs(node)
        reading = self._read_sources(step)
        if reading:
            inputs["sources"] = reading.digest
        record = self.records.get(step.id)
        if record:
            why = reasons.changed_inputs(record["inputs"], inputs, reading) or self._reasons_to_rerun(node, record)
        elif artifact:
            why = self._artifact_faults(step, artifact)
        else:
            why = [self.records.mark_of(step.id) or reasons.NOT_RUN_YET]
        if not why and self.completes_artifact(step.id):
            why = [msg("its artifact is not complete")]
        return Assessment("run" if why else "done", tuple(why), inputs, record)

    def _artifact_faults(self, step: Step, record: Record) -> list[str]:
        inputs = self.artifact_inputs(step.recipe) or {}
        return reasons.changed_inputs(record["inputs"], inputs) or self._damage(record)

    def _read_sources(self, step: Step) -> Reading | None:
        view = self.view(step)
        if rules := view.tree:
            tree = self._opened_ahead.pop(step.id, None)
            return (tree if tree and tree.rules == rules else open_tree(rules, self.workspace, step.id)).read()
        if not isinstance(view.kind, CheckoutKind):
            return None
        reading = view.kind.read_sources(view)
        if reading.differences_from and self.lock.frozen and self.cloning_step(step.id):
            differences = reading.differences_from(self.locked_commits(step.id))
            if differences:
                what = msg(
                    "locked=true, but the sources differ from the lock: {0}", some_of(differences, separator="; ")
                )
                fix = msg(
                    "Undo that, or run without locked=true. `{program} save_patch NAME` keeps changes as a patch."
                )
                raise Problem(what, where=view.kind.patched_folder(view), fix=fix)
        return reading

    def _reasons_to_rerun(self, node: Node, record: Record) -> list[str]:
        """List the reasons why a step must run although its inputs are unchanged."""
        step = node.step
        if damage := self._damage(record):
            return damage
        if step.id in self.run_anyway:
            return [msg("it was asked to run again")]
        has_moved = record["location"] != str(self.workspace.root)
        if has_moved and (step.fresh_on or kind_named(step.kind).depends_on_location):
            return [msg("the workspace has moved")]
        if step.id in self.lock.pins and self.lock.pins[step.id] != record["pins"].get(step.id):
            return [msg("npubuild.lock pins something else")]
        if follows_upstream(step.kind) and not self.lock.pins and not self.lock.path.exists():
            return [reasons.LOCK_IS_GONE]
        return []

    def _damage(self, record: Record) -> list[str]:
        local = self.workspace.local
        gone = [msg("{0} is gone", _short(path)) for path in record["made"] if not output_exists(local(path))]
        watched = record["watched"]
        return gone or [
            msg("{0} changed", _short(path)) for path in watched if fingerprint(local(path)) != watched[path]
        ]


def output_exists(path: str | Path) -> bool:
    """Tell whether an output exists. An empty folder does not count."""
    return bool(os.listdir(path)) if os.path.isdir(path) else os.path.exists(path)


def _short(path: str) -> str:
    return path.removeprefix("<workspace>/")


def _may_hold(step: Step, scope: Scope) -> bool:
    try:
        return holds(step.when, scope.lookup(step.recipe, keyed=False))
    except Pending:
        return True
