"""A stand-in for torch_npu on real torch. Its "NPU" is the CPU."""

import types

import torch

from torch_npu import _C as _C
from torch_npu.version import __version__ as __version__

npu = types.ModuleType("torch.npu")
npu.is_available = lambda: True
npu.device_count = lambda: 1
npu.current_device = lambda: 0
npu.set_compile_mode = lambda jit_compile: None

torch.utils.rename_privateuse1_backend("npu")
torch._register_device_module("npu", npu)
torch.utils.generate_methods_for_privateuse1_backend(for_module=False, for_packed_sequence=False)
