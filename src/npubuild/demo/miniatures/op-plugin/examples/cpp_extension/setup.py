"""A stand-in for op-plugin's examples/cpp_extension. Traps: it imports torch_npu, and hard-codes the architecture."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import torch_npu  # noqa: F401

assert sys.argv[1:] == ["bdist_wheel"]
if not shutil.which("bisheng"):
    sys.exit("bisheng command not found!")
options = ["-x", "asc", "--npu-arch=dav-2201", "-shared", "-fPIC", "-std=c++17"]
subprocess.run(["bisheng", *options, *Path("csrc").glob("*.asc"), "-o", "op_extension/custom_ops_lib.so"], check=True)
Path("dist").mkdir(exist_ok=True)
with zipfile.ZipFile("dist/op_extension-0.1-py3-none-any.whl", "w") as wheel:
    for path in Path("op_extension").glob("*.*"):
        wheel.write(path)
    wheel.writestr("op_extension-0.1.dist-info/METADATA", "Metadata-Version: 2.1\nName: op_extension\nVersion: 0.1\n")
    wheel.writestr("op_extension-0.1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
    wheel.writestr("op_extension-0.1.dist-info/RECORD", "")
