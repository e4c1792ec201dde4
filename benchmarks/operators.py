"""C++ files on real torch headers that cost what torch_npu's do. shape.py measures how near they come."""

from pathlib import Path
from typing import NamedTuple

# One instance of `describe` is the unit of cost.
_DESCRIBE = """
#include <algorithm>
#include <unordered_map>

template <int N>
struct Shape {
    std::vector<int64_t> sizes;
    std::string label;
};

template <int N>
int64_t describe(const std::vector<int64_t> &sizes)
{
    std::unordered_map<std::string, Shape<N>> seen;
    std::vector<Shape<N>> all;
    for (int64_t size : sizes) all.push_back({{size, N}, c10::str("dim ", size, " of ", N)});
    std::sort(all.begin(), all.end(), [](const auto &a, const auto &b) { return a.sizes < b.sizes; });
    for (const auto &shape : all) seen[shape.label] = shape;
    TORCH_CHECK(seen.size() <= sizes.size(), "too many shapes of kind ", N);
    return seen.size();
}
"""
_HEAVY = ["<ATen/Tensor.h>", "<ATen/ATen.h>"]
_ADAPTER = ["<ATen/NativeFunctions.h>", "<torch/library.h>", '"op_plugin/utils/Describe.h"']
_HEADERS = {
    "AclOpsInterface.h": _HEAVY,
    "OpApiInterface.h": _HEAVY,
    "SparseOpsInterface.h": _HEAVY,
    "utils/OpAdapter.h": _ADAPTER,
    "utils/KernelCommon.h": _ADAPTER,
    "utils/Light.h": ["<c10/core/TensorImpl.h>", '"op_plugin/utils/Describe.h"'],
}
# With this, three in eight batches of sixteen files hold a name twice, as the real ones do.
_CLASH_EVERY = 12


class Kind(NamedTuple):
    # How many of the real library's 1,082 files are like this.
    real_count: int
    opening: tuple[str, ...]
    # Instances that all files of the kind have, and that only this file has. A unity batch saves the first.
    shared: int
    own: int


KINDS = {
    "aclops": Kind(376, ("AclOpsInterface.h", "utils/OpAdapter.h"), shared=4, own=0),
    "opapi": Kind(350, ("AclOpsInterface.h", "OpApiInterface.h", "utils/KernelCommon.h"), shared=12, own=5),
    "sparse": Kind(110, ("SparseOpsInterface.h", "utils/OpAdapter.h"), shared=4, own=0),
    "ungrouped": Kind(226, ("utils/Light.h",), shared=0, own=4),
}
GENERATED = Kind(20, ("AclOpsInterface.h", "utils/OpAdapter.h"), shared=0, own=62)


def write_headers(plugin: Path) -> None:
    (plugin / "op_plugin/utils/Describe.h").write_text(f"#pragma once\n{_DESCRIBE}")
    for name, includes in _HEADERS.items():
        (plugin / "op_plugin" / name).write_text("#pragma once\n" + "".join(f"#include {each}\n" for each in includes))


def source_of(kind: Kind, number: int, in_a_group: bool = True) -> str:
    text = "" if in_a_group else f"#define FILE_NUMBER_{number}\n"  # any code before the includes ends the opening
    text += "".join(f'#include "op_plugin/{name}"\n' for name in kind.opening)
    instances = [*range(kind.shared), *range(100 * (number + 1), 100 * (number + 1) + kind.own)]
    helper = "rank_of" if number % _CLASH_EVERY == 0 else f"rank_of_{number}"
    text += f"\nstatic int64_t {helper}(const std::vector<int64_t> &sizes) {{ return sizes.size(); }}\n"
    calls = "".join(f" + describe<{instance}>(sizes)" for instance in instances)
    return text + f"int64_t operator_{number}(const std::vector<int64_t> &sizes) {{ return {helper}(sizes){calls}; }}\n"
