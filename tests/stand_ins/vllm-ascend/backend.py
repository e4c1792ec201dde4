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
    # Trap: newer releases keep this folder between builds, and older ones choose their own job count.
    Path("csrc/build").mkdir(exist_ok=True)
    with open("csrc/build/builds", "a") as builds:
        builds.write("x")
    found = {
        "builds": len(Path("csrc/build/builds").read_text()),
        "cmake_got": subprocess.run(["cmake", "--build", ".", "-j512"], capture_output=True, text=True).stdout.strip(),
        "third_party": sorted(os.listdir("csrc/third_party")),
        "built_against": re.search(r"(?m)^Version: (.+)", shown)[1],
        # Trap: with a name in upper case, the operators are left out without an error.
        "has_operators": os.environ["SOC_VERSION"].startswith("ascend"),
        "jobs": os.environ["MAX_JOBS"],
    }
    lines = (line.partition("#")[0].strip() for line in Path("requirements.txt").read_text().splitlines())
    own = os.environ["SETUPTOOLS_SCM_PRETEND_VERSION"]
    # Trap: the install succeeds without the compiled module.
    modules = [] if Path("csrc/broken").exists() else ["vllm_ascend_C"]
    return pack(wheel_directory, "vllm_ascend", own, f"BUILD = {found!r}", filter(None, lines), modules)
