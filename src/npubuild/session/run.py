"""Brings tasks up to date. A run that has work to do goes on in `work`."""

from collections.abc import Sequence
from pathlib import Path

from npubuild.engine.assess import Assessor
from npubuild.kinds import kind_named
from npubuild.recipe.settings import Settings
from npubuild.session import finish
from npubuild.session.holding import Say, holding
from npubuild.session.memory import ARGUMENT
from npubuild.session.options import RunOptions
from npubuild.session.project import SETTINGS_FILE, Project


def bring_up_to_date(project: Project, targets: Sequence[str], options: RunOptions) -> int:
    """Returns the exit status."""
    with holding(project.assessor(), options.say) as lock_descriptor:
        _open_bundle(project, options.say)
        steps = project.plan.steps_for(targets)
        _show_hidden_settings(project.settings, options.say)
        if any(kind_named(step.kind).has_pin for step in steps):
            for change in project.lock.adopt_settings(project.workspace.portable(project.settings.deciding())):
                options.say(f"lock: {change}")
        assessor = project.assessor([step.id for step in steps] if options.always else options.refresh)
        if all(assessor.assess(step.id).settled for step in steps):
            project.accept(assessor, options.say)
            return _nothing_to_do(project, assessor, targets, options.say)
        from npubuild.session.work import do_work  # a run with nothing to do starts faster without it

        return do_work(project, assessor, targets, options, lock_descriptor)


def _open_bundle(project: Project, say: Say) -> None:
    if not project.settings["bundle"]:
        return
    from npubuild.bundle.archive import open_bundle

    for note in open_bundle(Path(project.settings["bundle"]), project.workspace, project.machine.arch):
        say(f"note: {note}")
    project.read_lock_and_plan()


def _show_hidden_settings(settings: Settings, say: Say) -> None:
    for origin in sorted(set(settings.origins.values()) - {ARGUMENT, SETTINGS_FILE}):
        shown = (f"{name}={settings.shown(name)}" for name in settings.origins if settings.origins[name] == origin)
        say(f"settings ({origin}): {' '.join(shown)}")


def _nothing_to_do(project: Project, assessor: Assessor, targets: Sequence[str], say: Say) -> int:
    def describe_machine() -> dict[str, object]:
        from npubuild.diagnose import doctor

        return doctor.describe(project.domain, [])

    steps = project.plan.steps_for(targets)
    lines = finish.complete_lock(assessor, steps, project.domain.facts_for_lock())
    finish.finish_manifests(assessor, steps, describe_machine)
    say("Nothing to do: every step is up to date.")
    if lines := lines + finish.summary(assessor, steps, targets):
        say("\n".join(["", *lines]))
    return 0
