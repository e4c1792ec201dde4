"""Carries out a run that has work to do: the first checks, the steps, and what it leaves."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

from npubuild.cache.leases import leasing
from npubuild.core import Problem, joined, msg, store
from npubuild.core.errors import describe_bug
from npubuild.core.layout import Workspace
from npubuild.core.messages import shown
from npubuild.diagnose.explain import explain
from npubuild.diagnose.findings import Finding
from npubuild.diagnose.rules import Rule
from npubuild.engine.assess import Assessor
from npubuild.engine.events import Event, Explanation, RunLog, step_verdicts
from npubuild.engine.execute import Executor
from npubuild.engine.guard import guarding_users_files
from npubuild.engine.jobs import JobPool
from npubuild.engine.needed_entries import needed_entries
from npubuild.engine.reasons import UNFINISHED
from npubuild.engine.schedule import run_steps
from npubuild.engine.supervisor import Supervisor
from npubuild.engine.workspace_lock import announce_run, is_asked_to_stop
from npubuild.host.open_files import jobs_within_open_file_limit, raise_open_file_limit
from npubuild.plan.scope import Pending
from npubuild.recipe.model import Step
from npubuild.report import text
from npubuild.report.console import Console
from npubuild.report.html import template, write_report
from npubuild.report.progress import PROGRESS_FILE, Progress, save_activities
from npubuild.report.text import say
from npubuild.runs import finish
from npubuild.runs.limits import keep_within_limits
from npubuild.runs.options import RunOptions
from npubuild.runs.required_checks import required_steps
from npubuild.runs.result import of_step
from npubuild.workspace.diagnosis import describe_machine, examine_machine, load_rules
from npubuild.workspace.project import Project

# The first step starts sooner if no other work competes with it.
_HEAD_START_SECONDS = 0.05
_WATCH_SECONDS = 0.3


def do_work(
    project: Project,
    assessor: Assessor,
    targets: Sequence[str],
    options: RunOptions,
    lock_descriptor: int,
    console_open: ExitStack,
) -> tuple[Event, Path]:
    """Run the steps, and return the last event and the run's folder. The console closes with `console_open`."""
    steps, workspace = project.plan.steps_for(targets), project.workspace
    rules = load_rules(project)
    findings = check_first(project, assessor, steps)
    project.accept()
    pool = _job_pool(project)

    stop, ended = threading.Event(), threading.Event()
    progress = Progress(workspace.cache / "timings.json")
    console = console_open.enter_context(closing(Console(progress.activities)))
    with ThreadPoolExecutor(2) as meanwhile:
        opening = _opening_event(assessor, steps, options)
        log = RunLog(
            workspace, [progress, console, partial(_collect_warning, project)], opening, _numbering(assessor, steps)
        )
        announce_run(workspace, log.folder)
        try:
            helpers = [meanwhile.submit(_exchange_with_other_commands, workspace, log.folder, progress, stop, ended)]
            # After a pause, one thread prepares for the later steps and for the report.
            meanwhile.submit(ended.wait, _HEAD_START_SECONDS)
            for tree in assessor.open_trees_ahead(steps):
                helpers.append(meanwhile.submit(tree.hash_outside_files))
            machine = meanwhile.submit(_describe_machine, project, findings, log.folder)
            meanwhile.submit(template)
            supervisor = Supervisor(assessor.context, log, lock_descriptor, stop, options.show_output)
            required = [step.id for step in required_steps(project, targets)]
            executor = Executor(assessor, supervisor, pool, partial(_explain, rules), options.refresh, required)
            with (
                leasing(workspace.cache, needed_entries(assessor), project.read_only_cache),
                guarding_users_files(assessor, lambda text: log.emit(Event(event="warning", text=text))),
            ):
                succeeded = run_steps(executor, [step.id for step in steps], options.steps_at_once, options.keep_going)
        finally:
            ended.set()
        _report_bugs(helpers, log)
        last = Event(event="finish", verdict="interrupted" if stop.is_set() else "failed", summary=[])
        if succeeded:
            finish.complete_lock(project, assessor, steps)
            last |= Event(verdict="succeeded", summary=finish.summary(assessor, steps, targets))
        verdicts = step_verdicts(log.folder)
        failed = [name for name, result in verdicts.items() if result == "failed"]
        limiting = meanwhile.submit(
            keep_within_limits, project, assessor, [project.plan.steps[each] for each in verdicts]
        )
        finish.write_manifests(project, assessor, steps, machine.result(), failed)
        log.emit(last)
        write_report(log.folder)
    if note := limiting.result():
        say(note)
    return last, log.folder


def _collect_warning(project: Project, event: Event) -> None:
    if event["event"] == "warning":
        project.warnings.append(of_step(event.get("step", ""), event["text"]))


def _report_bugs(helpers: Sequence[Future[None]], log: RunLog) -> None:
    """Warn of an error in a helper thread. The run does not need their work, but a bug must not vanish."""
    for error in (helper.exception() for helper in helpers):
        if error and not isinstance(error, Problem | OSError):
            log.emit(Event(event="warning", text=describe_bug(error)))


def _numbering(assessor: Assessor, steps: Sequence[Step]) -> Callable[[str], tuple[int, int]]:
    """Return a function that numbers the steps. It counts those that are done or have begun, so it only rises."""
    names, counted = {step.id for step in assessor.counted(steps)}, set[str]()

    def number(step: str) -> tuple[int, int]:
        counted.update([step], assessor.settled_names())
        return len(names & counted), len(names)

    return number


def _exchange_with_other_commands(
    workspace: Workspace, run: Path, progress: Progress, stop: threading.Event, ended: threading.Event
) -> None:
    """Publish the progress for other commands, and watch for their request to stop."""
    while not ended.wait(_WATCH_SECONDS):
        if is_asked_to_stop(workspace):
            stop.set()
        save_activities(run, progress.activities())
    (run / PROGRESS_FILE).unlink(missing_ok=True)


def _opening_event(assessor: Assessor, steps: Sequence[Step], options: RunOptions) -> Event:
    settings = assessor.context.settings
    return Event(
        command=options.command,
        text=options.notice,
        of=len(assessor.counted(steps)),
        settings={name: settings.shown(name) for name in settings.origins},
        waits_for=assessor.plan.prerequisites([step.id for step in steps], assessor.is_on),
    )


def _job_pool(project: Project) -> JobPool:
    asked = project.settings["jobs"]
    wanted = int(asked) if asked else project.machine.cpus
    raise_open_file_limit()
    jobs = jobs_within_open_file_limit(wanted)
    if jobs < wanted:
        project.warn(msg("the limit of open files allows only jobs={0}. `ulimit -Hn` shows that limit", jobs))
    return JobPool(jobs, float("inf") if asked else project.machine.gib)  # the user's number is not lowered for memory


def _describe_machine(project: Project, findings: list[Finding], run: Path) -> dict[str, object]:
    described = describe_machine(project, findings)
    store.save(run / "box.json", described, sealed=False)
    return described


def _explain(rules: Sequence[Rule], log: Path, offset: int) -> Explanation:
    with open(log, "rb") as file:
        file.seek(offset)
        return explain(file, rules)


def _still_to_run(assessor: Assessor, steps: Sequence[Step]) -> list[Step]:
    return [step for step in steps if assessor.is_on(step) and not assessor.assess(step.id).settled]


def find_obstacles(project: Project, assessor: Assessor, steps: Sequence[Step]) -> list[Finding]:
    """Find in seconds what would otherwise fail an hour later."""
    steps = _still_to_run(assessor, steps)
    for view in map(assessor.view, steps):
        with suppress(Pending):
            view.kind.check_early(view)
    is_for_another_machine = assessor.context.facts["host.fetch_only"]()
    recipes = [] if is_for_another_machine else assessor.plan.recipes_of(steps)
    first_time = [step for step in steps if not _has_run_before(assessor, step)]
    repeated = {recipe.name for recipe in recipes} - {step.recipe for step in first_time}
    findings = examine_machine(project, recipes, assessor.scope(), repeated)
    ignored = project.settings["ignore_checks"]
    if blocking := [finding for finding in findings if finding.level == "problem" and finding.check not in ignored]:
        lines = [msg("this cannot succeed here.")]
        for finding in blocking:
            lines += text.labelled(finding.subject, [finding.text, finding.fix])
        override = ",".join(dict.fromkeys(finding.check for finding in blocking))
        raise Problem(joined("\n", lines), fix=msg("To try anyway: ignore_checks={0}", override))
    return findings


def check_first(project: Project, assessor: Assessor, steps: Sequence[Step]) -> list[Finding]:
    """Run the checks before the first step, and say what is to come."""
    findings, ignored = find_obstacles(project, assessor, steps), project.settings["ignore_checks"]
    first_time = [step for step in _still_to_run(assessor, steps) if not _has_run_before(assessor, step)]
    for finding in findings:
        if finding.level != "ok":
            advice = msg("{0}. {1}", finding.text, finding.fix)
            say(text.table([(msg("warning"), finding.subject, advice)], least=(7, 18)))
            project.warnings.append(joined(": ", [finding.subject, advice]))
    _announce(assessor, first_time, [each for each in findings if each.check not in ignored])
    return findings


def _has_run_before(assessor: Assessor, step: Step) -> bool:
    return bool(assessor.records.get(step.id)) or assessor.records.mark_of(step.id) == UNFINISHED


def _announce(assessor: Assessor, first_time: Sequence[Step], findings: Sequence[Finding]) -> None:
    """Announce a long run, which is one that compiles something for the first time."""
    lines, tips = [], []
    for recipe in assessor.plan.recipes_of(step for step in first_time if step.heavy):
        if recipe.artifact and any(entry.exists() for entry in assessor.artifact_entries(recipe.name)):
            continue
        lines.append(f"  {recipe.name}: {shown(recipe.doc)}")
        tips += [each.tip for each in findings if each.tip and each.check in recipe.checks]
    if lines:
        say(msg("To be built, unless the cache has it:"))
        say(*lines)
        for finding in findings:
            if finding.check == "disk":
                say(msg("Disk: {0}", finding.text))
        for tip in dict.fromkeys(tips):
            say(tip)
        say(
            msg(
                "It goes on if this terminal closes. The same command then shows it again, and `{program} stop` ends "
                "it.\n"
            )
        )
