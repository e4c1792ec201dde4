"""Brings tasks up to date. A run that has work to do goes on in `work`."""

import signal
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from npubuild.cache.access import borrow_entries
from npubuild.core import Problem, msg
from npubuild.core.files import digest_of
from npubuild.core.redact import MASK
from npubuild.engine.assess import Assessor
from npubuild.engine.reasons import forget_pins
from npubuild.engine.records import Records
from npubuild.engine.workspace_lock import WorkspaceBusy
from npubuild.kinds import kind_named
from npubuild.kinds.base_fetching import PinnedKind
from npubuild.recipe.settings import Settings
from npubuild.report.manifest import is_final
from npubuild.report.text import say
from npubuild.runs import finish, required_checks
from npubuild.runs.options import EXIT_STATUS, RunOptions, report_ending
from npubuild.workspace.checkouts import check_callers_checkout
from npubuild.workspace.finding import SETTINGS_FILE
from npubuild.workspace.project import Project
from npubuild.workspace.remembered import ARGUMENT, REMEMBERED


@contextmanager
def ignoring_hangup() -> Iterator[None]:
    """Go on when the terminal is lost, which is not a request to stop."""
    on_hang_up = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGHUP, on_hang_up)


def bring_up_to_date(project: Project, targets: Sequence[str], options: RunOptions) -> int:
    """Run the targets, and return the exit status. If the same run is going on already, show that one."""
    required = required_checks.required_steps(project, targets)
    project.refuse_to_start_in_a_checkout()
    check_callers_checkout(project)
    project.warn_of_an_unusable_cache()
    status = _run_or_attach(project, targets, options)
    if status == 0 and required and (unmet := required_checks.unmet(project, required)):
        say("", *(msg("error: {0}", why) for why in unmet.values()))
        return EXIT_STATUS["failed"]
    return status


def reject_release_with_dev_settings(project: Project, targets: Sequence[str]) -> None:
    if any(step.id == project.ascend.installing_step or step.heavy for step in project.plan.steps_for(targets)):
        origins = project.settings.origins
        project.ascend.reject_release_with_dev_settings([name for name in origins if origins[name] == REMEMBERED])


def check_without_running(project: Project, targets: Sequence[str]) -> None:
    """Raise the error that would stop the run before its first step."""
    from npubuild.runs.work import find_obstacles

    steps = project.plan.steps_for(targets)
    required_checks.required_steps(project, targets)
    _require_the_variables(project.settings, {step.recipe for step in steps})
    if project.lock.frozen and any(isinstance(kind_named(step.kind), PinnedKind) for step in steps):
        if not project.lock.pins:
            raise Problem(msg("locked=true, but it has no lock"), fix=msg("Run it once without locked=true."))
        project.adopt_settings_into_lock()
    find_obstacles(project, project.assessor(), steps)


def _run_or_attach(project: Project, targets: Sequence[str], options: RunOptions) -> int:
    reject_release_with_dev_settings(project, targets)
    with ignoring_hangup():
        while True:
            purpose = _purpose(project.settings, targets, options)
            try:
                return _run(project, targets, options, purpose)
            except WorkspaceBusy as busy:
                from npubuild.runs.attach import attach
                from npubuild.workspace.diagnosis import load_rules

                load_rules(project)
                status = attach(project.workspace, purpose, options, busy)
                project.read_lock_and_plan()
                if status or (status == 0 and _is_up_to_date(project, targets)):
                    return status
                if status == 0:
                    say(msg("That run began before your last change, so another one follows."))


def _is_up_to_date(project: Project, targets: Sequence[str]) -> bool:
    assessor = project.assessor()
    return all(assessor.assess(step.id).settled for step in project.plan.steps_for(targets))


def _purpose(settings: Settings, targets: Sequence[str], options: RunOptions) -> str:
    deciding = {name: settings[name] for name, setting in settings.declared.items() if setting.decides != "nothing"}
    return digest_of([sorted(targets), deciding, options.always, sorted(options.refresh)])


def _run(project: Project, targets: Sequence[str], options: RunOptions, purpose: str) -> int:
    # The console may have to wait for its reader, so it is closed only after the workspace is free again.
    with ExitStack() as console_open, project.lock_workspace(purpose) as lock_descriptor:
        if project.read_only_cache:
            borrow_entries(project.read_only_cache, project.workspace.cache)
        _open_bundle(project)
        _drop_pins_of_a_deleted_lock(project)
        steps = project.plan.steps_for(targets)
        _require_the_variables(project.settings, {step.recipe for step in steps})
        _show_hidden_settings(project.settings)
        if any(isinstance(kind_named(step.kind), PinnedKind) for step in steps):
            for change in project.adopt_settings_into_lock():
                say(msg("lock: {0}", change))
        assessor = project.assessor([step.id for step in steps] if options.always else options.refresh)
        if all(assessor.assess(step.id).settled for step in steps):
            project.accept()
            return _nothing_to_do(project, assessor, targets)
        from npubuild.runs.work import do_work  # a run with nothing to do starts faster without it

        last, run = do_work(project, assessor, targets, options, lock_descriptor, console_open)
    return report_ending(last, run, options)


def _open_bundle(project: Project) -> None:
    if not project.settings["bundle"]:
        return
    from npubuild.bundle.archive import open_bundle

    for note in open_bundle(Path(project.settings["bundle"]), project.workspace, project.machine.arch):
        say(msg("note: {0}", note))
    project.read_lock_and_plan()


def _drop_pins_of_a_deleted_lock(project: Project) -> None:
    if not project.lock.path.exists() and not project.lock.frozen:
        forget_pins(project.plan, Records(project.workspace))


def _require_the_variables(settings: Settings, recipes: Collection[str]) -> None:
    """Require again each variable of which only the name was stored. A build without it could give another result."""
    for name, value in settings["env"].items():
        if value == MASK and name.rpartition(":")[0] in ("", *recipes):
            raise Problem(
                msg("this build had the variable {0}, whose value was not stored since it may be secret", name),
                fix=msg(
                    "Give it again in env=. To build without it, or to take it from {0}, pass env= alone.",
                    SETTINGS_FILE,
                ),
            )


def _show_hidden_settings(settings: Settings) -> None:
    for origin in sorted(set(settings.origins.values()) - {ARGUMENT, SETTINGS_FILE}):
        shown = (f"{name}={settings.shown(name)}" for name in settings.origins if settings.origins[name] == origin)
        say(msg("settings ({0}): {1}", origin, " ".join(shown)))
    if REMEMBERED in settings.origins.values():
        say(msg("  To reset a remembered setting, pass its name with no value, as in NAME="))


def _nothing_to_do(project: Project, assessor: Assessor, targets: Sequence[str]) -> int:
    steps = project.plan.steps_for(targets)
    finish.complete_lock(project, assessor, steps)
    if not all(map(is_final, finish.products(assessor, steps))):  # the last run was killed after its last step
        from npubuild.workspace.diagnosis import describe_machine  # a run with nothing to do starts faster without it

        finish.write_manifests(project, assessor, steps, describe_machine(project))
    say(msg("Nothing to do: every step is up to date."))
    if lines := finish.summary(assessor, steps, targets):
        say("", *lines)
    return 0
