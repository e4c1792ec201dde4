"""A stand-in for torch_npu. Its "NPU" is the CPU."""

import torch

from torch_npu import _C
from torch_npu.version import __version__ as __version__


class _Backend:
    def call(self, name, left, right):
        return torch.Tensor(_C.call(name, left.values, right.values), "npu")

    def set_compile_mode(self, jit_compile):
        pass


torch.npu = npu = _Backend()
