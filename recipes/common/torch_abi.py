"""Which of libstdc++'s two ABIs an installed torch was built with."""

import os

from npubuild.api import step

_ASK = "import torch; print(int(torch.compiled_with_cxx11_abi()))"


def cxx11_abi_of(python: str) -> str:
    """The value of _GLIBCXX_USE_CXX11_ABI. torch is kept from loading torch_npu, which needs CANN."""
    env = os.environ | {"TORCH_DEVICE_BACKEND_AUTOLOAD": "0"}
    return step.output([python, "-I", "-c", _ASK], env=env).split()[-1]
