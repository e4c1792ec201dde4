import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from harness import CHECKOUT, Workspace
from slow.real_inputs import RealInputs

from npubuild.demo.inputs import make_inputs

FIRST_RELEASE, SECOND_RELEASE, THIRD_RELEASE = "8750262", "d039e07", "821ec9a"


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="run the slow lane, on real GCC, CMake and torch")
    parser.addoption("--slow-dir", default="work/slow", help="where the slow lane keeps its inputs and builds")


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    """Run in parallel. This is not in pyproject.toml, which pytest also reads for a person's tests in work/."""
    options = config.option
    is_serial = options.slow or options.usepdb or hasattr(config, "workerinput")  # the slow lane shares one folder
    if options.numprocesses is None and not is_serial:
        options.numprocesses, options.dist = "auto", "worksteal"
    return (yield)


def pytest_collection_modifyitems(config, items):
    wanted = config.getoption("--slow")
    other_lane = [item for item in items if ("slow" in item.keywords) != wanted]
    config.hook.pytest_deselected(items=other_lane)
    items[:] = [item for item in items if item not in other_lane]


@pytest.fixture(autouse=True, scope="session")
def plain_environment():
    with pytest.MonkeyPatch.context() as patch:
        for name in os.environ.copy():
            if name.startswith(("NPUBUILD_", "_NPUBUILD", "ASCEND_", "LC_", "LANG")) or name == "COLUMNS":
                patch.delenv(name)
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # with it, every step compiles npubuild again
        yield


@pytest.fixture
def ws(tmp_path):
    """An empty workspace for recipes of a test's own."""
    return Workspace(tmp_path / "ws")


@pytest.fixture(scope="session")
def miniatures(tmp_path_factory):
    """Settings that point the bundled recipes at the miniatures. Tests must not change these inputs."""
    return {**make_inputs(tmp_path_factory.mktemp("inputs")), "ignore_checks": "disk"}


@pytest.fixture(scope="session")
def reference(tmp_path_factory, miniatures):
    """A finished build from nothing, to be read only."""
    workspace = Workspace(tmp_path_factory.mktemp("reference"), miniatures)
    workspace.first = workspace.run("build_torch_npu")
    return workspace


@pytest.fixture
def demo(tmp_path, miniatures, reference):
    """A new workspace on the miniatures, with the toolchains and objects in its cache, but no finished wheel."""
    shutil.copytree(reference.root / "cache", tmp_path / "demo/cache", ignore=shutil.ignore_patterns("stages"))
    return Workspace(tmp_path / "demo", miniatures)


def saved_after(task_names, folder, miniatures, reference):
    shutil.copytree(reference.root / "cache", folder / "ws/cache", ignore=shutil.ignore_patterns("stages"))
    Workspace(folder / "ws", miniatures).run(*task_names)
    return (folder / "ws").rename(folder / "saved")


def restored(saved, miniatures, tmp_path):
    """A copy, at the path where the original was built. That costs a hundredth of building it."""
    root = saved.with_name("ws")
    subprocess.run(["cp", "-a", saved, root], check=True)
    yield Workspace(root, miniatures)
    root.rename(tmp_path / "restored")


@pytest.fixture(scope="session")
def saved_clone(tmp_path_factory, miniatures, reference):
    return saved_after(["clone", "gcc", "cmake", "python"], tmp_path_factory.mktemp("cloned"), miniatures, reference)


@pytest.fixture(scope="session")
def saved_workspace(tmp_path_factory, miniatures, reference):
    return saved_after(["build_torch_npu"], tmp_path_factory.mktemp("finished"), miniatures, reference)


@pytest.fixture
def cloned(tmp_path, miniatures, saved_clone):
    """A workspace with the sources, the toolchains and the venv, in which torch_npu has not been built."""
    yield from restored(saved_clone, miniatures, tmp_path)


@pytest.fixture
def finished(tmp_path, miniatures, saved_workspace):
    """A workspace with a finished build, to be changed."""
    yield from restored(saved_workspace, miniatures, tmp_path)


@pytest.fixture
def upstream(tmp_path, demo):
    """The folder with `demo`'s own copy of the git repositories, to commit to."""
    folder = shutil.copytree(os.path.dirname(demo.settings["repo"]), tmp_path / "upstream")
    demo.configure(repo=folder / "pytorch")
    return folder


@pytest.fixture(scope="session")
def lane(request):
    """The slow lane's folder."""
    return Path(request.config.getoption("--slow-dir")).resolve()


@pytest.fixture(scope="session")
def real(lane):
    return RealInputs(lane)


@pytest.fixture(scope="session")
def real_settings(real):
    return real.settings()


@pytest.fixture(scope="session")
def built(real, real_settings):
    """The whole build on real inputs. It resumes, so delete the lane's folder for a run from nothing."""
    workspace = real.workspace(real_settings)
    workspace.run("build_torch_npu")
    return workspace


def files_of_release(commit, folder):
    if subprocess.call(["git", "archive", "-o", folder / "all.tar", commit], cwd=CHECKOUT):
        pytest.skip("needs the repository's history")
    with tarfile.open(folder / "all.tar") as tar:
        tar.extractall(folder, [member for member in tar if not member.name.startswith("docs/")])
    return folder


@pytest.fixture(scope="session")
def first_release(tmp_path_factory):
    """Its files, from this repository's history."""
    return files_of_release(FIRST_RELEASE, tmp_path_factory.mktemp("first-release"))


@pytest.fixture(scope="session")
def second_release(tmp_path_factory):
    return files_of_release(SECOND_RELEASE, tmp_path_factory.mktemp("second-release"))


@pytest.fixture(scope="session")
def third_release(tmp_path_factory):
    return files_of_release(THIRD_RELEASE, tmp_path_factory.mktemp("third-release"))
