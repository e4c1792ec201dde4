from pathlib import Path

import pytest
from harness import Workspace

from slow.real_inputs import RealInputs


@pytest.fixture(scope="session")
def lane(request):
    return Path(request.config.getoption("--slow-dir")).resolve()


@pytest.fixture(scope="session")
def real(lane):
    return RealInputs(lane)


@pytest.fixture(scope="session")
def real_settings(real):
    return real.settings()


@pytest.fixture(scope="session")
def built(lane, real_settings):
    """The whole build on real inputs. It resumes, so delete the lane's folder for a run from nothing."""
    workspace = Workspace(lane / "main", real_settings)
    workspace.run("system", "packages=install", "host_root=/")
    workspace.run("update", "clone:fetch", "packages=", "host_root=")
    workspace.run("build_torch_npu")
    return workspace
