"""Builds vllm-ascend's wheel in the current folder, and installs it."""

import argparse
import os
from pathlib import Path

from projects import pretend_version

from npubuild.api import BuildTree, deliver, run_pip, sha256_of, step


def main() -> None:
    parser = argparse.ArgumentParser()
    for name in ("python", "ref", "soc"):
        parser.add_argument(f"--{name}")
    parser.add_argument("--dist", type=Path)
    args = parser.parse_args()
    BuildTree(Path.cwd()).reset()
    pretend_version(args.ref)
    step.share_environment({"SOC_VERSION": args.soc.lower()})  # in upper case, its operators are left out silently
    # An isolated build would fetch the published torch_npu, and compile against that.
    run_pip(args.python, "wheel", "--verbose", "--no-deps", "--no-build-isolation", "--wheel-dir", "dist", os.curdir)
    wheel = deliver(next(Path("dist").glob("*.whl")), args.dist)
    run_pip(args.python, "install", "--no-deps", "--no-index", "--force-reinstall", wheel)
    step.watch(wheel)
    step.publish(wheel=wheel, sha256=sha256_of(wheel))


if __name__ == "__main__":
    main()
