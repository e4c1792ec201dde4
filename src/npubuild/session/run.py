"""Brings tasks up to date. A run that has work to do goes on in `work`."""

import signal
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from npubuild.cache_folder import borrow_entries
from npubuild.engine.assess import Assessor
from npubuild.engine.forget import forget_pins
from npubuild.engine.records import Records
from npubuild.engine.workspace_lock import WorkspaceBusy
from npubuild.errors import Problem
from npubuild.files import digest_of
from npubuild.kinds import kind_named
from npubuild.recipe.settings import Settings
from npubuild.redact import MASK
from npubuild.session import finish
from npubuild.session.holding import Say, holding
from npubuild.session.location import SETTINGS_FILE
from npubuild.session.memory import ARGUMENT, REMEMBERED
from npubuild.session.options import RunOptions
from npubuild.session.project import Project


@contextmanager
def outliving_the_terminal() -> Iterator[None]:
    """A lost terminal is not a request to stop."""
    on_hang_up = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGHUP, on_hang_up)


def bring_up_to_date(project: Project, targets: Sequence[str], options: RunOptions) -> int:
    """Returns the exit status. If the same is running already, it shows that run instead."""
    with outliving_the_terminal():
        while True:
            purpose = _purpose(project.settings, targets, options)
            try:
                return _run(project, targets, options, purpose)
            except WorkspaceBusy as busy:
                from npubuild.session.attach import attach

                status = attach(project.workspace, purpose, options, busy)
                project.read_lock_and_plan()
                if status or (status == 0 and _is_up_to_date(project, targets)):
                    return status
                if status == 0:
                    options.say("That run began before your last change, so another one follows.")


def _is_up_to_date(project: Project, targets: Sequence[str]) -> bool:
    assessor = project.assessor()
    return all(assessor.assess(step.id).settled for step in project.plan.steps_for(targets))


def _purpose(settings: Settings, targets: Sequence[str], options: RunOptions) -> str:
    deciding = {name: settings[name] for name, setting in settings.declared.items() if setting.decides != "nothing"}
    return digest_of([sorted(targets), deciding, options.always, sorted(options.refresh)])


def _run(project: Project, targets: Sequence[str], options: RunOptions, purpose: str) -> int:
    # The console may have to wait for its reader, so it is closed only after the workspace is free again.
    with ExitStack() as console_open, holding(project.assessor(), options.say, purpose) as lock_descriptor:
        if project.read_only_cache:
            borrow_entries(project.read_only_cache, project.workspace.cache)
        _open_bundle(project, options.say)
        _drop_pins_of_a_deleted_lock(project)
        steps = project.plan.steps_for(targets)
        _require_the_variables(project.settings, {step.recipe for step in steps})
        _show_hidden_settings(project.settings, options.say)
        if any(kind_named(step.kind).has_pin for step in steps):
            for change in project.lock.adopt_settings(project.workspace.portable(project.settings.deciding())):
                options.say(f"lock: {change}")
        assessor = project.assessor([step.id for step in steps] if options.always else options.refresh)
        if all(assessor.assess(step.id).settled for step in steps):
            project.accept(assessor, options.say)
            return _nothing_to_do(project, assessor, targets, options.say)
        from npubuild.session.ending import report_ending
        from npubuild.session.work import do_work  # a run with nothing to do starts faster without it

        last, run = do_work(project, assessor, targets, options, lock_descriptor, console_open)
    return report_ending(last, run, options)


def _open_bundle(project: Project, say: Say) -> None:
    if not project.settings["bundle"]:
        return
    from npubuild.bundle.archive import open_bundle

    for note in open_bundle(Path(project.settings["bundle"]), project.workspace, project.machine.arch):
        say(f"note: {note}")
    project.read_lock_and_plan()


def _drop_pins_of_a_deleted_lock(project: Project) -> None:
    if not project.lock.path.exists() and not project.lock.frozen:
        forget_pins(project.plan, Records(project.workspace))


def _require_the_variables(settings: Settings, recipes: Collection[str]) -> None:
    """Of one that may be secret, only the name is stored. A build without it could give another result."""
    for name, value in settings["env"].items():
        if value == MASK and name.rpartition(":")[0] in ("", *recipes):
            raise Problem(
                f"this build had the variable {name}, whose value was not stored since it may be secret",
                fix=f"Give it again in env=. To build without it, or to take it from {SETTINGS_FILE}, pass env= alone.",
            )


def _show_hidden_settings(settings: Settings, say: Say) -> None:
    for origin in sorted(set(settings.origins.values()) - {ARGUMENT, SETTINGS_FILE}):
        shown = (f"{name}={settings.shown(name)}" for name in settings.origins if settings.origins[name] == origin)
        say(f"settings ({origin}): {' '.join(shown)}")
    if REMEMBERED in settings.origins.values():
        say("  To reset a remembered setting, pass its name with no value, as in NAME=")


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
