"""A stand-in for vllm-ascend's setup.py and csrc/build_aclnn.sh."""

import os
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from pack import pack


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    if not os.path.isdir(os.environ.get("ASCEND_HOME_PATH", "")) or not version("cmake"):
        sys.exit("error: CANN was not found")
    if not Path("csrc/third_party/catlass/catlass.h").exists():
        sys.exit("error: catlass is missing")
    # Trap: it changes the global configuration of git.
    subprocess.run(["git", "config", "--global", "--add", "safe.directory", os.getcwd()], check=True)
    # Trap: torch_npu is found through the first python3 on PATH, which must have pip.
    shown = subprocess.check_output(["python3", "-m", "pip", "show", "torch-npu"], text=True)
    found = {
        "built_against": re.search(r"(?m)^Version: (.+)", shown)[1],
        # Trap: with a name in upper case, the operators are left out without an error.
        "has_operators": os.environ["SOC_VERSION"].startswith("ascend"),
        "jobs": os.environ["MAX_JOBS"],
    }
    lines = (line.partition("#")[0].strip() for line in Path("requirements.txt").read_text().splitlines())
    own = os.environ["SETUPTOOLS_SCM_PRETEND_VERSION"]
    return pack(wheel_directory, "vllm_ascend", own, f"BUILD = {found!r}", filter(None, lines))
