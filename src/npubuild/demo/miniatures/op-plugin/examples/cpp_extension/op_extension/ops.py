import ctypes
from pathlib import Path

import torch

library = ctypes.CDLL(str(Path(__file__).with_name("custom_ops_lib.so")))
library.npu_arch.restype = ctypes.c_char_p


def custom_add(x, y):
    arrays = [(ctypes.c_int * len(x.values))(*each.values) for each in (x, y, x)]
    library.add_custom(*arrays, len(x.values))
    return torch.Tensor(arrays[-1], "npu")
