"""A stand-in for torch_npu's code generators."""

import os
import re
from pathlib import Path

import torch


class Key:
    """Trap: before Python 3.12 the real keys hash by address, which PYTHONHASHSEED does not fix."""

    def __init__(self, name):
        self.name, self.salt = name, os.urandom(8)

    def __hash__(self):
        return hash(self.salt)


def write(name, text):
    """Trap: generated files are read-only, among the sources, and not ignored by git."""
    path = Path(name)
    if not path.exists() or path.read_text() != text:
        path.unlink(missing_ok=True)
        path.write_text(text)
        path.chmod(0o550)


operators = set()  # Trap: the order of a set reaches the code.
for line in Path("third_party/op-plugin/op_plugin/config/v2r7/op_plugin_functions.yaml").read_text().splitlines():
    if not re.fullmatch(r"#.*|operators:|  - \w+|", line):
        raise ValueError(f"not an operator: {line!r}")
    operators.update(re.findall(r"^  - (\w+)", line))
sources = "".join(path.read_text() for path in Path("torch_npu/csrc/aten/ops").rglob("*.cpp"))
kernels = sorted(set(re.findall(r"NPUNativeOpApiFunctions::(\w+)\([^)]*\)\s*\{", sources)))

# Trap: the generator edits the installed torch.
template = Path(torch.__file__).parents[1] / "torchgen/template.h"
template.write_text(template.read_text().replace("\n// edited\n", "\n") + "// edited\n")

# Trap: a shipped header names the checkout's path.
write("torch_npu/csrc/aten/VariableType.h", f"// @generated from {Path(__file__).resolve()}\n")
declarations = "".join(f"    static at::Tensor {name}(const at::Tensor &src, int format);\n" for name in kernels)
write(
    "torch_npu/csrc/aten/NPUOpApiNativeFunctions.h",
    '#pragma once\n#include "tensor.h"\n'
    f"namespace at_npu {{ namespace native {{\nstruct NPUNativeOpApiFunctions {{\n{declarations}}};\n}} }}\n",
)
cases = [(name, f"op_{name}(left, right)") for name in operators]
cases += [(name, f"at_npu::native::NPUNativeOpApiFunctions::{name}(left, 0)") for name in kernels]
write(
    "torch_npu/csrc/aten/RegisterNPU.cpp",
    '#include "torch_npu/csrc/aten/NPUOpApiNativeFunctions.h"\n'
    + "".join(f"at::Tensor op_{name}(const at::Tensor &, const at::Tensor &);\n" for name in operators)
    + "at::Tensor dispatch(const char *name, const at::Tensor &left, const at::Tensor &right)\n{\n"
    + "".join(f'    if (!__builtin_strcmp(name, "{name}")) return {call};\n' for name, call in cases)
    + "    return left;\n}\n",
)
aliases = "".join(f"torch_npu.{key.name} = torch.ops.npu.{key.name}\n" for key in set(map(Key, operators)))
write("torch_npu/utils/custom_ops.py", f"import torch\nimport torch_npu\n\n{aliases}")
