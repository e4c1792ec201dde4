"""Before the first step: refuses in seconds what would otherwise fail an hour later, and says what is to come."""

from collections.abc import Sequence
from contextlib import suppress

from npubuild.core.errors import Problem
from npubuild.core.messages import joined, msg, shown
from npubuild.diagnose.findings import Finding
from npubuild.engine.assess import Assessor
from npubuild.engine.reasons import UNFINISHED
from npubuild.plan.scope import Pending
from npubuild.recipe.model import Step
from npubuild.report import text
from npubuild.report.text import say
from npubuild.workspace.project import Project


def check_first(project: Project, assessor: Assessor, steps: Sequence[Step]) -> list[Finding]:
    steps = [step for step in steps if assessor.is_on(step) and not assessor.assess(step.id).settled]
    for view in map(assessor.view, steps):
        with suppress(Pending):
            view.kind.check_early(view)
    is_for_another_machine = assessor.context.facts["host.fetch_only"]()
    recipes = [] if is_for_another_machine else assessor.plan.recipes_of(steps)
    first_time = [step for step in steps if not _has_run_before(assessor, step)]
    repeated = {recipe.name for recipe in recipes} - {step.recipe for step in first_time}
    findings = project.examine_machine(recipes, assessor.scope(), repeated)
    ignored = project.settings["ignore_checks"]
    if blocking := [finding for finding in findings if finding.level == "problem" and finding.check not in ignored]:
        lines = [msg("this cannot succeed here.")]
        for finding in blocking:
            lines += text.labelled(finding.subject, [finding.text, finding.fix])
        override = ",".join(dict.fromkeys(finding.check for finding in blocking))
        raise Problem(joined("\n", lines), fix=msg("To try anyway: ignore_checks={0}", override))
    for finding in findings:
        if finding.level != "ok":
            advice = msg("{0}. {1}", finding.text, finding.fix)
            say(text.table([(msg("warning"), finding.subject, advice)], least=(7, 18)))
    _announce(assessor, first_time, [each for each in findings if each.check == "disk" and "disk" not in ignored])
    return findings


def _has_run_before(assessor: Assessor, step: Step) -> bool:
    return bool(assessor.records.get(step.id)) or assessor.records.mark_of(step.id) == UNFINISHED


def _announce(assessor: Assessor, first_time: Sequence[Step], disk: Sequence[Finding]) -> None:
    """A long run is one that compiles something for the first time."""
    lines = []
    for recipe in assessor.plan.recipes_of(step for step in first_time if step.heavy):
        if recipe.artifact and any(entry.exists() for entry in assessor.artifact_entries(recipe.name)):
            continue
        lines.append(f"  {recipe.name}: {shown(recipe.doc)}")
    if lines:
        say(msg("To be built, unless the cache has it:"))
        say(*lines)
        for finding in disk:
            say(msg("Disk: {0}", finding.text))
        say(
            msg(
                "It goes on if this terminal closes. The same command then shows it again, and `{program} stop` ends "
                "it.\n"
            )
        )
