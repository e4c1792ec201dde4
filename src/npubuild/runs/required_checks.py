"""Implements require_checks=. A check that the person has named must pass, and not only be skipped."""

from collections.abc import Sequence

from npubuild.core import msg, unknown
from npubuild.engine.reasons import why_not_passed
from npubuild.recipe.model import Step
from npubuild.workspace.project import Project


def required_steps(project: Project, targets: Sequence[str]) -> list[Step]:
    """List this run's required checks. A name is a step's own, such as `device`, or its full one."""
    names = project.settings["require_checks"] if project.ascend.setting("require_checks") else []
    if not names:
        return []
    known = {name for step in project.plan.steps.values() if step.check for name in (step.name, step.id)}
    for name in names:
        if name not in known:
            raise unknown(msg("check in require_checks:"), name, known)
    return [step for step in project.plan.steps_for(targets) if step.check and (step.name in names or step.id in names)]


def unmet(project: Project, required: Sequence[Step]) -> dict[str, str]:
    """Map each required check that has not passed in a successful run to the reason."""
    assessor = project.assessor()
    return {step.id: why for step in required if (why := why_not_passed(step.id, assessor.finished_record(step.id)))}
