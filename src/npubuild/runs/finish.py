"""Writes what a run leaves besides its records: the lock, the manifests and the closing summary."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from npubuild.core import Problem, msg, some_of
from npubuild.core.document import Data
from npubuild.engine.assess import Assessor
from npubuild.engine.lock_file import MachineFacts, differences
from npubuild.kinds import kind_named
from npubuild.kinds.base_patching import CheckoutKind
from npubuild.plan.scope import Pending
from npubuild.recipe.model import Step
from npubuild.report.manifest import write_manifest
from npubuild.workspace.project import Project


def _rendered(assessor: Assessor, recipe: str, template: Sequence[Data]) -> list[str]:
    """Render a recipe's template. Return nothing if it reads a value of a step that is not done."""
    try:
        return [str(line) for line in assessor.scope().render(recipe, template)]
    except (Pending, Problem):
        return []


def products(assessor: Assessor, steps: Sequence[Step]) -> dict[Path, str]:
    """Map each product that is up to date to its recipe."""
    found: dict[Path, str] = {}
    for recipe in assessor.plan.recipes_of(steps):
        paths = _rendered(assessor, recipe.name, [recipe.product])
        found |= {Path(path): recipe.name for path in paths if Path(path).is_file()}
    return found


def write_manifests(
    project: Project,
    assessor: Assessor,
    steps: Sequence[Step],
    machine: Mapping[str, object],
    failed: Collection[str] = (),
) -> None:
    settings = project.ascend.settings_in_use(assessor.lock.settings)
    for product, recipe in products(assessor, steps).items():
        write_manifest(product, recipe, assessor, steps, failed, machine, settings)


def complete_lock(project: Project, assessor: Assessor, steps: Sequence[Step]) -> None:
    """Add the pins and the machine of a successful run to the lock. Warn if the lock has another machine."""
    lock = assessor.lock
    lock.confirm_settings()
    machine: MachineFacts = {"libc": assessor.context.facts["host.libc"](), **project.ascend.facts_for_lock()}
    for step in steps:
        _complete_pins(assessor, step)
        if record := assessor.finished_record(step.id):
            for name, facts in kind_named(step.kind).machine_facts(record["published"]).items():
                known = machine.get(name)
                machine[name] = {**known, **facts} if isinstance(known, dict) else dict(facts)
    moved = list(differences({name: lock.machine.get(name, machine[name]) for name in machine}, machine))
    lock.machine = machine | lock.machine
    lock.save()
    if moved:
        project.warn(msg("this machine differs from the lock's, so the bytes may too: {0}", some_of(moved, 6, "; ")))


def _complete_pins(assessor: Assessor, step: Step) -> None:
    lock, record = assessor.lock, assessor.finished_record(step.id)
    if record is None and lock.frozen:
        return  # the pin of a step that is off does no harm
    pin = record["pins"].get(step.id) if record else None
    if pin != lock.pins.get(step.id):
        lock.set_pin(step.id, pin)
    kind, cloner = kind_named(step.kind), assessor.cloning_step(step.id)
    if not isinstance(kind, CheckoutKind) or not cloner or lock.frozen:
        return
    if record and not assessor.is_on(cloner):  # the sources are a person's own checkout
        lock.set_commits(step.id, kind.commits_read(record["published"]))
    else:
        lock.set_commits(step.id, None)


def summary(assessor: Assessor, steps: Sequence[Step], targets: Sequence[str]) -> list[str]:
    lines = []
    for step in steps:
        record = assessor.finished_record(step.id)
        if record and record["skipped"]:
            lines.append(msg("SKIPPED  {0}: {1}", step.id, record["skipped"]))
        elif record and step.check:
            lines.append(msg("passed   {0}: {1}", step.id, step.doc))
    for name in targets:
        if name in assessor.plan.recipes:
            lines += _rendered(assessor, name, assessor.plan.recipes[name].summary)
    return lines
