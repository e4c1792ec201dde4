"""`npubuild TASK`: brings tasks up to date."""

from collections.abc import Collection, Sequence
from pathlib import Path

from npubuild.cli.call import Call
from npubuild.cli.outcome import conclude
from npubuild.cli.project import ARGUMENT, Project
from npubuild.engine.hold import hold
from npubuild.recipe.kinds import KINDS


def main(call: Call) -> int:
    project = Project(call)
    return bring_up_to_date(project, project.targets())


def bring_up_to_date(project: Project, targets: Sequence[str], refresh: Collection[str] = ()) -> int:
    """The steps in `refresh` resolve their pins anew."""
    names = project.plan.order(targets)
    with hold(project.workspace) as held:
        if project.settings["bundle"]:
            from npubuild.bundle.archive import open_bundle

            open_bundle(Path(project.settings["bundle"]), project.workspace, project.box.arch)
            project.read_lock()
        _show_settings(project)
        if any(KINDS[project.plan.steps[name].kind].pins for name in names):
            for change in project.lock.adopt_settings(project.deciding_settings()):
                print(f"lock: {change}")
        assessor = project.assessor()
        if refresh or not all(assessor.verdict(name).settled for name in names):
            from npubuild.cli.work import do_work  # a run with nothing to do starts faster without it

            return do_work(project, assessor, targets, held, refresh)
        project.accept()
        print("Nothing to do: every step is up to date.", *conclude(project, assessor, targets), sep="\n")
        return 0


def _show_settings(project: Project) -> None:
    """Those that are not in plain sight."""
    settings = project.settings
    for origin in sorted(set(settings.origins.values()) - {ARGUMENT, "npubuild.yaml"}):
        shown = (f"{name}={settings.shown(name)}" for name in settings.origins if settings.origins[name] == origin)
        print(f"settings ({origin}): {' '.join(shown)}")
