"""Makes `doit X` in the checkout the same as `npubuild X`, and lets a user's own tasks in dodo.py work beside it.

doit.cfg hands doit's commands to `Command`. One that names a task of the user's goes back to doit itself.
"""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import NoReturn

from doit.cmd_base import DodoTaskLoader
from doit.loader import get_module
from doit.task import Task

from npubuild.commands.arguments import COMMANDS, parse, split_settings, with_rest_marked
from npubuild.commands.doit_tasks import Dodo, ask_doit, own_tasks, show_through_doit, tasks_to_run, tasks_to_show
from npubuild.commands.main import as_typed, dispatch, main, reporting_errors
from npubuild.core import Problem, msg
from npubuild.workspace.project import Project

# npubuild does these for its own tasks, also in a call that names the user's too.
_SHARED_COMMANDS = ("clean", "forget", "ignore")
_SHOWING_COMMANDS = ("list", "info", "help")


class Loader(DodoTaskLoader):  # type: ignore[misc]
    """Loads doit's tasks. doit answers --version and --help after it has made its loader, but before any command."""

    def __init__(self) -> None:
        super().__init__()
        if sys.argv[1:2] in (["--version"], ["--help"]):
            sys.exit(main(sys.argv[1:], "doit"))


class Command:
    doc_purpose = "npubuild's; see `doit help`"
    pdb = False  # doit reads this when a command raises

    def __init__(self, **_: object) -> None: ...

    def parse_execute(self, _: list[str]) -> int:
        # doit has taken every name=value out of the list that it passes.
        return reporting_errors(lambda: _carry_out(with_rest_marked(sys.argv[1:])))


def task_npubuild() -> Iterator[Task]:
    """Yield npubuild's tasks, for a doit that has not read doit.cfg, as with `doit -f`."""
    project, arguments = _open_project(sys.argv[1:])
    yield from tasks_to_run(project.plan, project.workspace, arguments)


def _carry_out(words: list[str]) -> int:
    dodo = _read_dodo()
    before_rest = words[: words.index("--")] if "--" in words else words
    plain = split_settings(before_rest)[1]
    theirs = {task.name for task in own_tasks(dodo)}
    config = dodo.get("DOIT_CONFIG")
    if not plain and isinstance(config, Mapping):
        plain = list(config.get("default_tasks", ()))
        words = [*plain, *words]
    command = plain[0] if plain and plain[0] in COMMANDS and plain[0] not in theirs else "run"
    named = [word for word in plain if word in theirs]
    if named and command in ("run", *_SHARED_COMMANDS, *_SHOWING_COMMANDS):
        return _share_with_doit(words, command, named, dodo)
    status = dispatch(parse(words, as_typed("doit"))._replace(dodo=dodo))
    if all(name.startswith("__") for name in dodo):  # no code of the user's has anything to finish
        _exit_without_cleanup(status)
    return status


def _exit_without_cleanup(status: int) -> NoReturn:
    """Exit without Python's clean-up, which would be a thirtieth of a run with nothing to do."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def _share_with_doit(words: list[str], command: str, named: list[str], dodo: Dodo) -> int:
    project, arguments = _open_project(words)
    if command in _SHOWING_COMMANDS:
        [default_task] = project.targets([])
        return show_through_doit(words, list(tasks_to_show(project.assessor(), default_task)), dodo)
    ours = [word for word in words if word in project.plan.steps or word in project.plan.recipes]
    if command in _SHARED_COMMANDS and ours:
        if status := dispatch(parse([word for word in words if word not in named], as_typed("doit"))):
            return status
        words = [word for word in words if word not in ours]
    if {"-a", "--always-execute"}.intersection(words):
        arguments.append("--always-execute")
    return ask_doit(words, list(tasks_to_run(project.plan, project.workspace, arguments)), dodo)


def _read_dodo() -> Dodo:
    try:
        module = get_module("dodo.py")
    except Exception as error:  # it is the user's code, and may fail in any way
        import traceback

        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.endswith("/dodo.py")]
        where = f"dodo.py:{frames[-1].lineno}" if len(frames) > 1 else "dodo.py"
        raise Problem(f"{type(error).__name__}: {error}", where=where, fix=msg("Correct that file.")) from None
    return {name: member for name, member in vars(module).items() if member is not task_npubuild}


def _open_project(words: Sequence[str]) -> tuple[Project, list[str]]:
    """Open the project, and return it with npubuild's settings. Any other name=value is for doit's `get_var`."""
    given = split_settings(words)[0]
    call = parse([], "doit")
    places = {name: value for name, value in given.items() if name in ("workspace", "recipes")}
    declared = call._replace(settings=places).open_project().settings.declared
    settings = {name: value for name, value in given.items() if name in declared}
    return call._replace(settings=settings).open_project(), [f"{name}={value}" for name, value in settings.items()]
