"""Turns the plan into doit tasks, for doit's own commands and for a user's tasks to depend on."""

import io
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from pathlib import Path

from doit.cmd_base import ModuleTaskLoader
from doit.doit_cmd import DoitMain
from doit.task import Task

from npubuild.core import msg
from npubuild.core.files import locked
from npubuild.core.layout import Workspace
from npubuild.engine.assess import Assessor
from npubuild.plan.graph import Plan
from npubuild.report.text import say

# The members of the user's dodo.py, without npubuild's own task creator.
Dodo = Mapping[str, object]


class _IsUpToDate:
    """Implements doit's `uptodate` check. `doit info` prints it as the reason to run."""

    def __init__(self, assessor: Assessor, names: Sequence[str]) -> None:
        self._assessor, self._names = assessor, names

    def __call__(self) -> bool:
        return all(self._assessor.assess(name).settled for name in self._assessor.plan.order(self._names))

    def __repr__(self) -> str:
        for name in self._assessor.plan.order(self._names):
            if not (assessment := self._assessor.assess(name)).settled:
                return f"{name}: {'; '.join(assessment.reasons)}"
        return msg("up to date")


def tasks_to_show(assessor: Assessor, default_task: str) -> Iterator[Task]:
    """Yield each recipe as a group of its steps, in run order. The tasks have no actions."""
    plan = assessor.plan
    in_run_order = [recipe.name for recipe in plan.recipes_of(plan.steps_for([default_task]))]
    for recipe in (plan.recipes[name] for name in dict.fromkeys([*in_run_order, default_task, *plan.recipes])):
        name = str(recipe.name)
        parts = [step.id for step in recipe.steps] or list(map(str, recipe.needs + recipe.after))
        check = _IsUpToDate(assessor, [name])
        yield Task(name, None, task_dep=parts, doc=str(recipe.doc), has_subtask=True, uptodate=[check])
        for step in recipe.steps:
            yield Task(
                step.id,
                None,
                task_dep=list(plan.nodes[step.id].waits_for),
                doc=str(step.doc),
                subtask_of=name,
                uptodate=[_IsUpToDate(assessor, [step.id])],
                meta={"kind": step.kind, "defined at": step.where},
            )


def tasks_to_run(plan: Plan, workspace: Workspace, arguments: Sequence[str]) -> Iterator[Task]:
    """Yield tasks that run npubuild with `arguments`. npubuild knows what each needs, and what is done."""
    docs = {name: recipe.doc for name, recipe in plan.recipes.items()}
    docs |= {name: step.doc for name, step in plan.steps.items()}
    for name, doc in docs.items():
        command = [sys.executable, "-m", "npubuild", str(name), *arguments]
        action = (_run_in_turn, [command, workspace.state / "doit"])
        yield Task(str(name), [action], doc=str(doc), io={"capture": False})


def _run_in_turn(command: list[str], turn: Path) -> bool:
    """Run one command at a time. With `doit -n`, two tasks may want the workspace at once."""
    with locked(turn):
        return subprocess.call(command) == 0


def ask_doit(words: Sequence[str], tasks: Sequence[Task], dodo: Dodo, commands: Sequence[type] = ()) -> int:
    """Let doit itself run a command. `commands` are further commands that it should know."""

    def task_npubuild() -> Iterator[Task]:
        yield from tasks

    class Doit(DoitMain):  # type: ignore[misc]
        DOIT_CMDS = (*DoitMain.DOIT_CMDS, *commands)

    config: dict[str, dict[str, str]] = {"list": {"sort": "definition"}}
    if not has_own_tasks(dodo):  # then doit has nothing to keep, and must leave no file behind
        config["GLOBAL"] = {"backend": "json", "dep_file": f"{os.devnull}/none"}
    loader = ModuleTaskLoader({**dodo, "task_npubuild": task_npubuild})
    return int(Doit(loader, config_filenames=(), extra_config=config).run(list(words)) or 0)


def show_through_doit(words: Sequence[str], tasks: Sequence[Task], dodo: Dodo, commands: Sequence[type] = ()) -> int:
    """Let doit run a command that only prints. doit alone would show a traceback if the output is closed."""
    with redirect_stdout(io.StringIO()) as answer:
        status = ask_doit(words, tasks, dodo, commands)
    if answer.getvalue():
        say(answer.getvalue().removesuffix("\n"))
    return status


def has_own_tasks(dodo: Dodo) -> bool:
    return any(name.startswith("task_") or hasattr(member, "create_doit_tasks") for name, member in dodo.items())


def own_tasks(dodo: Dodo) -> list[Task]:
    from doit.loader import load_tasks

    return list(load_tasks(dict(dodo))) if has_own_tasks(dodo) else []
