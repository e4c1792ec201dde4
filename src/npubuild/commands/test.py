"""`test`: runs pytest on what a workspace has installed."""

import importlib.util
import os
from collections.abc import Sequence
from pathlib import Path

from npubuild.commands.arguments import Call, command
from npubuild.commands.shell import become, callers_folder
from npubuild.core import msg
from npubuild.core.files import link, write_atomically
from npubuild.core.layout import Workspace
from npubuild.engine.assess import Assessor
from npubuild.kinds.base_patching import CheckoutKind
from npubuild.runs.start import bring_up_to_date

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


@command("[PYTEST-ARGUMENT...]", msg("Build if needed, then run pytest on the installed wheel."))
def test_command(call: Call) -> int:
    project = call.open_project()
    ascend = project.ascend
    if status := bring_up_to_date(project, [ascend.default_task], call.run_options()):
        return status
    checkout = _first_checkout(project.assessor(), ascend.default_task)
    words = [*call.names, *call.rest]
    return run_pytest(project.workspace, ascend.installed_packages, checkout, ascend.own_tests, words)


def run_pytest(
    workspace: Workspace, packages: Sequence[str], checkout: Path | None, own_tests: str, words: Sequence[str]
) -> int:
    """npubuild lends its own pytest to a venv that has none. Nothing is written beside the tests."""
    folder = workspace.state / "pytest"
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
    arguments = ["-o", f"cache_dir={folder / 'cache'}", *_with_paths(words, workspace, checkout, own_tests)]
    added = {"PYTHONPATH": search, "PYTHONDONTWRITEBYTECODE": "1"}
    return become(workspace, ["python", "-c", _START, *arguments], added)


def _with_paths(words: Sequence[str], workspace: Workspace, checkout: Path | None, own_tests: str) -> list[str]:
    """A path that is not found from here is looked for in the checkout. With no path, its own tests run."""
    here, found, has_path = callers_folder(), [], False
    for word, previous in zip(words, ["", *words], strict=False):
        path = word.partition("::")[0]
        if not path or word.startswith("-") or previous in ("-k", "-m", "-p"):
            found.append(word)
        elif checkout and not os.path.exists(here / path) and os.path.exists(checkout / path):
            found.append(f"{checkout}/{word}")
            has_path = True
        else:
            found.append(word)
            has_path = has_path or "/" in path or path.endswith(".py") or os.path.exists(here / path)
    if checkout and not has_path and here.resolve() in (workspace.root, workspace.bundled, checkout):
        found.append(str(checkout / own_tests))
    return found


def _first_checkout(assessor: Assessor, task: str) -> Path | None:
    for view in map(assessor.view, filter(assessor.is_on, assessor.plan.steps_for([task]))):
        if isinstance(view.kind, CheckoutKind):
            return view.kind.patched_folder(view)
    return None
