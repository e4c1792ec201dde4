"""What a finished run has to show: its products and its closing summary."""

from collections.abc import Sequence
from pathlib import Path

from npubuild.cli.project import Project
from npubuild.engine.assess import Assessor
from npubuild.engine.pins import differences
from npubuild.errors import Problem
from npubuild.plan.scope import Pending
from npubuild.recipe.model import Recipe


def products(project: Project, assessor: Assessor, names: Sequence[str]) -> list[Path]:
    recipes = [project.plan.recipes[name] for name in dict.fromkeys(project.plan.steps[name].recipe for name in names)]
    return [Path(path) for recipe in recipes for path in _rendered(assessor, recipe, [recipe.product]) if path]


def _rendered(assessor: Assessor, recipe: Recipe, template: Sequence[object]) -> list[str]:
    try:
        return [str(line) for line in assessor.scope().render(recipe.name, template)]
    except Pending:
        return []


def conclude(project: Project, assessor: Assessor, targets: Sequence[str]) -> list[str]:
    """Completes the lock, and returns the closing summary."""
    names, lock, lines = project.plan.order(targets), project.lock, []
    box = {"libc": project.facts["host.libc"](), "cann": project.facts["host.cann_version"]()}
    for name in names:
        record, step = assessor.verdict(name).record, project.plan.steps[name]
        pin = record.pins.get(name) if record else None
        if pin != lock.pins.get(name):
            lock.pin(name, pin)
        if record and step.kind == "packages":
            box["packages"] = {**box.get("packages", {}), **record.published.get("versions", {})}
        if record and (step.check or record.skipped):
            lines.append(f"{'SKIPPED' if record.skipped else 'passed':8} {name}: {record.skipped or step.doc}")
    if moved := list(differences({key: lock.box.get(key, box[key]) for key in box}, box)):
        lines.insert(0, f"warning: this box differs from the lock's, so the bytes may too: {'; '.join(moved[:6])}")
    lock.box.update({key: value for key, value in box.items() if key not in lock.box})
    lock.save()
    for recipe in (project.plan.recipes[name] for name in targets if name in project.plan.recipes):
        lines += _rendered(assessor, recipe, recipe.summary)
    return ["", *lines] if lines else []


def require_product(project: Project, assessor: Assessor, targets: Sequence[str]) -> Path:
    names = project.plan.order(targets)
    found = products(project, assessor, names) if all(assessor.verdict(name).settled for name in names) else []
    if not found:
        raise Problem("there is no up-to-date wheel here", fix=f"Run `{project.call.program} {targets[0]}` first.")
    return found[-1]
