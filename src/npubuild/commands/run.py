"""Implements `npubuild TASK`, `update` and `stop`."""

import json
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from functools import partial

from npubuild.ascend.facts import Ascend
from npubuild.commands.arguments import Call, Option, command
from npubuild.core import Problem, msg, store
from npubuild.kinds import follows_upstream
from npubuild.report import text
from npubuild.report.text import say
from npubuild.runs.options import DEFAULT_STEPS_AT_ONCE
from npubuild.runs.start import bring_up_to_date, ignoring_hangup
from npubuild.workspace.project import Project

MAX_STEPS_AT_ONCE = 64
_WORDS = {0: msg("done"), 130: msg("stopped")}


@command(
    "[TASK...]",
    msg("Run tasks or steps. The word `run` can be left out."),
    Option("-n --process", msg("Run at most this many steps at once. jobs= limits the compilers."), "COUNT"),
    Option("-a --always-execute", msg("Run the task and all that it needs, also what is up to date.")),
    Option("-v --verbosity", msg("With 2, show the steps' output as well as logging it."), "0|1|2"),
    Option("-c --continue", msg("After a failure, go on with the steps that do not need the failed one.")),
    Option("--json", msg("Print the result as JSON. All else goes to standard error.")),
)
def run_command(call: Call) -> int:
    if not getattr(call.options, "json", False):
        return _run(call, None)
    from npubuild.runs.result import refusal

    answer: dict[str, object] = {"format": store.FORMAT}
    try:
        with redirect_stdout(sys.stderr):
            return _run(call, answer)
    except (Problem, OSError) as problem:
        answer |= refusal(problem)
        raise
    finally:
        say(json.dumps({"ok": False} | answer, indent=2))


def _run(call: Call, answer: dict[str, object] | None) -> int:
    given = call.options
    at_once = given.process or str(DEFAULT_STEPS_AT_ONCE)
    if not at_once.isdecimal():
        raise Problem(msg("-n cannot be '{0}'", at_once), fix=msg("Give the number of steps that may run at once."))
    if given.verbosity not in (None, "0", "1", "2"):
        raise Problem(msg("-v cannot be '{0}'", given.verbosity), fix=msg("Give 0, 1 or 2."))
    options = call.run_options()._replace(
        steps_at_once=min(int(at_once), MAX_STEPS_AT_ONCE) or 1,  # to doit, 0 means one after the other
        always=given.always_execute,
        keep_going=getattr(given, "continue"),
        show_output=given.verbosity == "2",
    )
    return for_each_variant(
        call, lambda project: bring_up_to_date(project, project.targets(call.names), options), answer
    )


@command("[STEP...]", msg("Move the lock to the branch's head and the newest wheels."))
def update_command(call: Call) -> int:
    """Move the pins to the newest state of their branch or index. Nothing else moves them."""
    return for_each_variant(call, partial(_update, call))


@command("", msg("Stop the run in this workspace."))
def stop_command(call: Call) -> None:
    from npubuild.runs.attach import stop  # a run with nothing to do starts faster without them
    from npubuild.workspace.nested import nested_workspaces

    if call.names:
        raise call.usage()
    workspace = call.open_project().workspace
    if stopped := list(filter(None, map(stop, [workspace, *nested_workspaces(workspace)]))):
        say(
            *(msg("Stopped: {0}", who) for who in stopped),
            msg("Finished work is kept, and the same command goes on from there."),
        )
    else:
        say(msg("Nothing is running in this workspace."))


def for_each_variant(call: Call, action: Callable[[Project], int], answer: dict[str, object] | None = None) -> int:
    """Run an action once, or for each build of a list such as python=3.10,3.11. `answer` gets the result."""
    if not (wanted := variants_of(call)):
        project = call.open_project()
        status = action(project)
        if answer is not None:
            from npubuild.runs.result import result_of

            answer |= result_of(project, project.targets(call.names), status)
        return status
    from npubuild.runs import variants

    with ignoring_hangup():
        outcomes = list(variants.build_each(call.request(), wanted, call.names, action, call.command == "run"))
    rows = []
    for each in outcomes:
        word, failed = _WORDS.get(each.status, msg("FAILED")), each.result["failed"]
        detail = (failed["step"] or msg("before it began")) if failed else " ".join(map(text.near, each.products))
        rows.append((word, variants.describe(each.variant), text.duration(each.seconds), detail))
    rows += [(msg("not begun"), variants.describe(variant), "", "") for variant in wanted[len(outcomes) :]]
    say(f"\n{text.table(rows)}")
    status = max(each.status for each in outcomes)
    if answer is not None:
        answer |= {"ok": not status, "builds": [{"settings": each.variant, **each.result} for each in outcomes]}
    return status


def variants_of(call: Call) -> list[Mapping[str, str]]:
    if not any("," in call.settings.get(name, "") for name in Ascend.variant_settings):
        return []
    from npubuild.runs.variants import variants_in  # most runs start faster without it

    return variants_in(call.settings, Ascend.variant_settings)


def _update(call: Call, project: Project) -> int:
    plan, targets = project.plan, project.targets(call.names)
    if call.names:
        names = plan.expand_all(targets)
    else:
        names = [name for name in project.lock.pins if name in plan.steps] or plan.order(targets)
    moving = [name for name in names if follows_upstream(plan.steps[name].kind)]
    if not moving:
        fix = msg("Name a task or step that clones a repository or fetches wheels.")
        raise Problem(msg("there is nothing to update"), fix=fix)
    project.lock.machine.clear()
    return bring_up_to_date(project, moving, call.run_options()._replace(refresh=moving))
