"""A stand-in for torch_npu's own tests."""

import torch
import torch_npu  # noqa: F401


def test_add():
    assert (torch.tensor([1.0]).npu() + torch.tensor([2.0]).npu()).tolist() == [3.0]
