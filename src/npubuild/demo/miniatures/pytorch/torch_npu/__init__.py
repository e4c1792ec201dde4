"""A stand-in for torch_npu. Its "NPU" is the CPU."""

import ctypes
import os

import torch

from torch_npu import _C
from torch_npu.version import __version__ as __version__


class _Backend:
    def call(self, name, left, right):
        return torch.Tensor(_C.call(name, left.values, right.values), "npu")

    def set_compile_mode(self, jit_compile):
        pass


def npu_fusion_attention(query, key, value, head_num, input_layout, scale):
    """Takes its kernel from the first vendor package, as the real one prefers to. One head, 64 wide."""
    vendor = os.environ["ASCEND_CUSTOM_OPP_PATH"].split(":")[0]
    kernel = ctypes.CDLL(f"{vendor}/op_api/lib/libcust_opapi.so").attention
    arrays = [(ctypes.c_double * len(query.values))(*each.values) for each in (query, key, value, query)]
    kernel(*arrays, len(query.values) // 64, 64, ctypes.c_double(scale))
    return (torch.Tensor(arrays[-1], "npu"),)


torch.npu = npu = _Backend()
