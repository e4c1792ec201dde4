"""Generates operators on real torch headers, in the proportions measured on torch_npu v2.7.1-26.0.0.

Of its 1,111 files, 375 open with one pair of includes, 207 with one triple, 254 fall into 22 smaller groups, and 275
share too little. A grouped file takes 11.0 s, of which 3.5 s remain with a precompiled header; the others take 3.3 s.
"""

from pathlib import Path

GENERATOR_SECONDS = 31
_REAL_FILES, _SMALL_GROUP = 1111, 11
# The stand-in brings some files of its own, which count as ungrouped ones.
_STAND_INS_OWN = 8
# The counts that come nearest to the real costs with GCC 11. shape.py measures how near.
_BODY_TYPES, _LIGHT_BODY_TYPES = 3, 4

_HEADERS = {
    "AclOpsInterface.h": ["<ATen/Tensor.h>", "<ATen/ATen.h>"],
    "OpApiInterface.h": ["<ATen/Tensor.h>", "<ATen/ATen.h>"],
    "utils/OpAdapter.h": ["<ATen/NativeFunctions.h>", "<torch/library.h>"],
    "utils/KernelCommon.h": ["<ATen/NativeFunctions.h>", "<torch/library.h>"],
}
_BODY = """
namespace {{
template <int N>
struct Shape {{
    std::vector<int64_t> sizes;
    std::string label;
}};

template <int N>
int64_t describe(const std::vector<int64_t> &sizes)
{{
    std::unordered_map<std::string, Shape<N>> seen;
    std::vector<Shape<N>> all;
    for (int64_t size : sizes) all.push_back({{{{size, N, {number}}}, c10::str("dim ", size, " of ", N)}});
    std::sort(all.begin(), all.end(), [](const auto &a, const auto &b) {{ return a.sizes < b.sizes; }});
    for (const auto &shape : all) seen[shape.label] = shape;
    TORCH_CHECK(seen.size() <= sizes.size(), "too many shapes in operator ", {number});
    return seen.size();
}}
}}  // namespace

int64_t operator_{number}(const std::vector<int64_t> &sizes) {{ return {calls}; }}
"""


def openings(files: int) -> list[list[str]]:
    pair = ["AclOpsInterface.h", "utils/OpAdapter.h"]
    triple = ["AclOpsInterface.h", "OpApiInterface.h", "utils/KernelCommon.h"]
    found = [pair] * round(files * 375 / _REAL_FILES) + [triple] * round(files * 207 / _REAL_FILES)
    for group in range(round(files * 254 / _REAL_FILES / _SMALL_GROUP)):
        found += [[f"Group{group}.h", "utils/OpAdapter.h"]] * _SMALL_GROUP
    return found + [[f"Own{number}.h"] for number in range(files - len(found) - _STAND_INS_OWN)]


def add_operators(plugin: Path, files: int) -> None:
    light = ["<c10/core/TensorImpl.h>", "<algorithm>", "<unordered_map>"]
    for number, opening in enumerate(openings(files)):
        for name in opening:
            includes = light if name.startswith("Own") else _HEADERS.get(name, _HEADERS["OpApiInterface.h"])
            (plugin / "op_plugin" / name).write_text(
                "#pragma once\n" + "".join(f"#include {each}\n" for each in includes)
            )
        calls = " + ".join(
            f"describe<{n}>(sizes)" for n in range(_LIGHT_BODY_TYPES if len(opening) == 1 else _BODY_TYPES)
        )
        text = "".join(f'#include "op_plugin/{name}"\n' for name in opening) + _BODY.format(number=number, calls=calls)
        # Named so that the groups are mixed in the order of compiling, not one after another.
        (plugin / f"op_plugin/ops/Generated{number * 37 % 101:03}_{number}.cpp").write_text(text)


def extend(files: int):
    """What `RealInputs.stand_in` calls with each repository."""

    def add(name: str, folder: Path) -> None:
        if name == "op-plugin":
            add_operators(folder, files)
        elif name == "pytorch":
            script = folder / "generate_code.sh"
            # In short naps, since one long sleep would go on while the build is paused.
            naps = f"python3 -c 'import time; [time.sleep(0.02) for _ in range({GENERATOR_SECONDS * 50})]'"
            script.write_text(f"{naps}  # in place of the real generators' time\n{script.read_text()}")

    return add
