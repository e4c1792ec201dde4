"""A stand-in for torch: flat tensors of floats, and one backend that a package can register."""

import operator

from torch.version import __version__ as __version__

npu = None


class Tensor:
    def __init__(self, values, device="cpu"):
        self.values, self.device = list(values), device

    def npu(self):
        return Tensor(self.values, "npu")

    def cpu(self):
        return Tensor(self.values)

    def reshape(self, *_):
        return self

    int = half = float = flatten = reshape

    def tolist(self):
        return list(self.values)

    def clone(self):
        return npu.call("clone", self, self) if self.device == "npu" else Tensor(self.values)

    def __add__(self, other):
        if self.device == "npu":
            return npu.call("add", self, other)
        return Tensor(map(operator.add, self.values, other.values))

    def __repr__(self):
        return f"tensor({self.values}, device='{self.device}')"


tensor = Tensor


def ones(count):
    return Tensor([1.0] * count)


def compiled_with_cxx11_abi():
    return True


def equal(left, right):
    return left.values == right.values
