import op_extension
import torch

assert op_extension.ops.custom_add(torch.tensor([2]).npu(), torch.tensor([2]).npu()).tolist() == [4]
