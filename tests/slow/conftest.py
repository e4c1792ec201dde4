from pathlib import Path

import pytest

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
def built(real, real_settings):
    """The whole build on real inputs. It resumes, so delete the lane's folder for a run from nothing."""
    workspace = real.workspace(real_settings)
    workspace.run("build_torch_npu")
    return workspace
