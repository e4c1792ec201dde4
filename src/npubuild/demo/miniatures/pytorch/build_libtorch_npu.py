"""A stand-in for torch_npu's build_libtorch_npu.py."""

import glob
import os
import shutil
from pathlib import Path

from setup import PACKAGE, ROOT, TORCH, build_type, generate, run

CONFIG = """\
set(TORCH_NPU_LIBRARIES ${CMAKE_CURRENT_LIST_DIR}/../../../lib/libtorch_npu.so)
include_directories(${CMAKE_CURRENT_LIST_DIR}/../../../include)
"""

# Trap: each line of .gitignore is taken as a path, so one that begins with / leads out of the sources.
# Unlike the real script, this one deletes only a folder that a test has marked for it.
for pattern in (ROOT / ".gitignore").read_text().split():
    for folder in glob.glob(pattern):
        if Path(folder, "the-stand-in-may-delete-this").exists():
            shutil.rmtree(folder, ignore_errors=True)

values = {
    "TORCH_VERSION": generate().partition("+")[0],
    "BUILD_LIBTORCH": "ON",
    "CMAKE_BUILD_TYPE": build_type(),
    "CMAKE_LIBRARY_OUTPUT_DIRECTORY": PACKAGE / "lib",
    "PYTORCH_INSTALL_DIR": TORCH,
    "GLIBCXX_USE_CXX11_ABI": os.environ.get("_GLIBCXX_USE_CXX11_ABI", "0"),  # Trap: whatever torch's is.
}
(PACKAGE / "lib").mkdir(parents=True, exist_ok=True)
run("cmake3", ROOT, *(f"-D{name}={value}" for name, value in values.items()), cwd=ROOT / "build")
run("make", "-j", "640", cwd=ROOT / "build")  # Trap: all of the host's CPUs.

result = ROOT / "libtorch_npu"
shutil.copytree(PACKAGE / "lib", result / "lib")
for folder in ("include/torch_npu", "share/cmake/Torch_npu"):
    (result / folder).mkdir(parents=True)
shutil.copy(ROOT / "torch_npu/csrc/libs/torch_npu.h", result / "include/torch_npu")
(result / "share/cmake/Torch_npu/Torch_npuConfig.cmake").write_text(CONFIG)
