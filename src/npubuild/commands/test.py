"""`test`: runs pytest on what a workspace has installed."""

import importlib.util
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from npubuild.commands.arguments import Call, Option, command
from npubuild.commands.shell import become, env_script, in_environment, plugin_env_script
from npubuild.core import Problem, msg
from npubuild.core.files import link, write_atomically
from npubuild.core.layout import Workspace, callers_folder
from npubuild.kinds.base_patching import CheckoutKind
from npubuild.report.text import near, say, table
from npubuild.runs.options import EXIT_STATUS
from npubuild.runs.start import bring_up_to_date
from npubuild.trees.history import History
from npubuild.trees.snapshot import Snapshot
from npubuild.workspace.project import Project

_PYTEST_NEEDS = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments", "exceptiongroup", "tomli")
# Every Python that the tests start runs this first.
_SITE_CUSTOMIZE = '''\
"""Written by npubuild. The packages under test come from the venv, even where their sources are on sys.path."""

import sys
import sysconfig
from importlib.machinery import PathFinder


class Installed:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name in {packages!r}:
            return PathFinder.find_spec(name, [sysconfig.get_path("platlib")])
        return None


sys.meta_path.insert(0, Installed)
sys.path.append({lent!r})  # last, so that the venv's own pytest wins
'''
_START = """\
import sys
try:
    import pytest
except (ImportError, SyntaxError) as error:
    print(f"error: pytest cannot be loaded: {error}. Add extra_python_packages=pytest", file=sys.stderr)
    sys.exit(2)
sys.exit(pytest.main())
"""


# What `git bisect run` understands.
_BAD, _CANNOT_TELL, _GIVE_UP = 1, 125, 128
_OWN_OPTIONS = ("--changed", "--bisect")


class _Subject(NamedTuple):
    """What is built and tested."""

    task: str
    env_sh: Path
    packages: Sequence[str]
    own_tests: str


@command(
    "[PYTEST-ARGUMENT...]",
    msg("Build if needed, then run pytest on the installed wheel."),
    Option("--changed", msg("Run the tests that belong to what differs from the pinned commit.")),
    Option(
        "--bisect", msg("For `git bisect run`: build submodules at their pins, and skip a commit that does not build.")
    ),
)
def test_command(call: Call) -> int:
    if "--bisect" not in call.names:
        project = call.open_project()
        subject = _subject_of(project, call)
        return bring_up_to_date(project, [subject.task], call.run_options()) or _test(project, subject, call, become)
    try:
        status = _bisect(call)
    except Problem as problem:  # every other commit would meet it too
        say(msg("error: {0}", problem), stream=sys.stderr)
        return _GIVE_UP
    if status == _CANNOT_TELL:
        say("", msg("This commit cannot be tested, so `git bisect run` skips it and goes on."))
    return status


def _bisect(call: Call) -> int:
    from npubuild.runs.bisecting import submodules_at_their_pins

    project = call.open_project()
    subject = _subject_of(project, call)
    if snapshot := _snapshot(project, project.ascend.default_task):
        with project.lock_workspace():
            pinned = submodules_at_their_pins(project, snapshot.root, snapshot.elsewhere)
        project = Project(call.request()._replace(assumed_facts={"host.pinned_submodules": pinned}))
    if status := bring_up_to_date(project, [subject.task], call.run_options()):
        return _CANNOT_TELL if status == EXIT_STATUS["failed"] else status
    status = _test(project, subject, call, lambda words, env: subprocess.call(words, env=env, cwd=callers_folder()))
    if status == 1 or status < 0:  # a test has failed, or has crashed Python
        return _BAD
    return _CANNOT_TELL if status else 0


def _subject_of(project: Project, call: Call) -> _Subject:
    """The plugin, if the person is in its checkout or names a path in it."""
    ascend = project.ascend
    if plugin := ascend.setting(ascend.plugin_setting):
        places = (callers_folder() / word for word in (".", *call.names, *call.rest))
        if any(place.resolve().is_relative_to(Path(plugin).resolve()) for place in places):
            packages = (*ascend.installed_packages, ascend.plugin_package)
            return _Subject(ascend.plugin_task, plugin_env_script(project), packages, ascend.plugin_tests)
    return _Subject(ascend.default_task, env_script(project.workspace), ascend.installed_packages, ascend.own_tests)


def _snapshot(project: Project, task: str) -> Snapshot | None:
    """Of the task's own sources."""
    assessor = project.assessor()
    for view in map(assessor.view, filter(assessor.is_on, reversed(project.plan.steps_for([task])))):
        if isinstance(view.kind, CheckoutKind) and view.kind.patched_folder(view).is_dir():
            return view.kind.snapshot(view)
    return None


def _test(project: Project, subject: _Subject, call: Call, run: Callable[[list[str], dict[str, str]], int]) -> int:
    workspace, snapshot = project.workspace, _snapshot(project, subject.task)
    words = [*(word for word in call.names if word not in _OWN_OPTIONS), *call.rest]
    if "--changed" in call.names:
        chosen = _changed_tests(project, subject, snapshot)
        if not chosen:
            say(msg("No test has run."))
            return 0
        words += chosen
    folder = workspace.state / "pytest"
    arguments = ["-o", f"cache_dir={folder / 'cache'}", *_with_paths(words, workspace, snapshot, subject.own_tests)]
    return run(
        *in_environment(subject.env_sh, ["python", "-c", _START, *arguments], _lend_pytest(folder, subject.packages))
    )


def _changed_tests(project: Project, subject: _Subject, snapshot: Snapshot | None) -> list[str]:
    from npubuild.ascend.changed_tests import tests_for

    if not snapshot or subject.task != project.ascend.default_task:
        raise Problem(msg("--changed needs the sources of torch_npu or op-plugin"), fix=msg("Name the tests instead."))
    changed = History(snapshot).changed_since_origin()
    chosen = tests_for(changed, snapshot.files, project.ascend.release.torch or "0.0")
    say(
        "",
        msg(
            "{0} file(s) differ from the pinned commit, and {1} test file(s) belong to them.", len(changed), len(chosen)
        ),
    )
    if chosen:
        say(
            table((f"  {near(snapshot.path_of(test))}", msg("for {0}", Path(why).name)) for test, why in chosen.items())
        )
    return [str(snapshot.path_of(test)) for test in chosen]


def _lend_pytest(folder: Path, packages: Sequence[str]) -> dict[str, str]:
    """To a venv that has none. Returns the variables for that, with which nothing is written beside the tests."""
    for stale in folder.glob("lent/*.dist-info"):
        if not stale.exists():
            stale.unlink(missing_ok=True)
    for name in _PYTEST_NEEDS:
        spec = importlib.util.find_spec(name)
        if spec and spec.origin:
            source = Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
            for path in (source, *source.parent.glob(f"{name}-*.dist-info")):
                link(folder / "lent" / path.name, path)
    text = _SITE_CUSTOMIZE.format(packages=tuple(packages), lent=str(folder / "lent"))
    write_atomically(folder / "start/sitecustomize.py", text)
    search = os.pathsep.join(filter(None, [str(folder / "start"), os.environ.get("PYTHONPATH")]))
    return {
        "PYTHONPATH": search,
        "PYTHONDONTWRITEBYTECODE": "1",
        "HYPOTHESIS_STORAGE_DIRECTORY": str(folder / "hypothesis"),
    }


def _with_paths(words: Sequence[str], workspace: Workspace, snapshot: Snapshot | None, own_tests: str) -> list[str]:
    """A path that is not found from here is looked for in the checkouts. With no path, a checkout's own tests run."""
    here, found, has_path = callers_folder(), [], False
    checkouts = [*map(Path, snapshot.elsewhere.values()), snapshot.root] if snapshot else []
    for word, previous in zip(words, ["", *words], strict=False):
        path = word.partition("::")[0]
        if not path or word.startswith("-") or previous in ("-k", "-m", "-p"):
            found.append(word)
            continue
        places = [snapshot.path_of(path), *(each / path for each in checkouts)] if snapshot else []
        if not os.path.exists(here / path) and (place := next(filter(os.path.exists, places), None)):
            found.append(f"{place}{word.removeprefix(path)}")
            has_path = True
        else:
            found.append(word)
            has_path = has_path or "/" in path or path.endswith(".py") or os.path.exists(here / path)
    if snapshot and not has_path and here.resolve() in checkouts:
        found.append(str(here / own_tests))
    elif snapshot and not has_path and here.resolve() in (workspace.root, workspace.bundled):
        found.append(str(snapshot.root / own_tests))
    return found
