"""A stand-in for vllm's setup.py. Traps: it builds for CUDA unless told not to, and it brings in triton."""

import os
import sys

from pack import pack


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    if os.environ.get("VLLM_TARGET_DEVICE") != "empty":
        sys.exit("AssertionError: CUDA_HOME is not set")
    if os.environ.get("TORCH_DEVICE_BACKEND_AUTOLOAD") != "0":  # Trap: it imports torch, and that loads torch_npu.
        sys.exit("RuntimeError: Failed to load the backend extension: torch_npu")
    version = os.environ["SETUPTOOLS_SCM_PRETEND_VERSION"] + "+empty"
    return pack(wheel_directory, "vllm", version, f"__version__ = {version!r}", ["triton", "torch"])
