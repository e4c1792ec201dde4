"""Builds vllm-ascend's wheel in the current folder, and installs it."""

import argparse
import os
import re
import shlex
import shutil
from pathlib import Path

from projects import pretend_version

from npubuild.api import BuildTree, deliver, run_pip, sha256_of, step, write_script
from npubuild.api.incremental import export_compile_commands, job_limit_code

# Where csrc/build.sh looks for protobuf, abseil and others before it downloads them.
_THIRD_PARTY = "csrc/third_party"


def add_third_party(folder: Path) -> None:
    """Add the third-party sources. Keep those that are there already, such as catlass."""
    for path in filter(Path.is_file, folder.rglob("*")):
        copy = Path(_THIRD_PARTY, path.relative_to(folder))
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)


def limit_jobs(tools: Path) -> None:
    """Wrap cmake to limit its jobs. Releases up to 0.18 ask for twice as many as the host has CPUs."""
    if cmake := shutil.which("cmake"):
        write_script(tools / "cmake", f'{job_limit_code(os.environ["MAX_JOBS"])}\nexec {shlex.quote(cmake)} "$@"')
        step.share_environment({"PATH": f"{tools}:{os.environ['PATH']}"})


def main() -> None:
    parser = argparse.ArgumentParser()
    for name in ("python", "ref", "soc"):
        parser.add_argument(f"--{name}")
    for name in ("dist", "tools", "third-party"):
        parser.add_argument(f"--{name}", type=Path)
    args = parser.parse_args()
    tree = BuildTree(Path.cwd())
    tree.reset(keep=["/csrc/build", f"/{_THIRD_PARTY}"])
    if args.third_party:
        add_third_party(args.third_party)
    limit_jobs(args.tools)
    pretend_version(args.ref)
    step.share_environment({"SOC_VERSION": args.soc.lower()})  # in upper case, its operators are left out silently
    for_gdb = f"-fdebug-prefix-map={tree.root}={tree.place_of('.')}"
    if re.fullmatch(r"[\w/.=+@~-]+", for_gdb):  # the flags are split at spaces
        step.share_environment({"CXXFLAGS": f"{os.environ.get('CXXFLAGS', '')} {for_gdb}".strip()})
    # An isolated build would fetch the published torch_npu, and compile against that.
    try:
        run_pip(args.python, "wheel", "--verbose", "--no-deps", "--no-build-isolation", "--wheel-dir", "dist", ".")
    finally:
        export_compile_commands(tree, next(tree.root.glob("build/temp*"), tree.root), args.tools.parent, "c++")
    wheel = deliver(next(Path("dist").glob("*.whl")), args.dist)
    run_pip(args.python, "install", "--no-deps", "--no-index", "--force-reinstall", wheel)
    step.watch(wheel)
    step.publish(wheel=wheel, sha256=sha256_of(wheel))


if __name__ == "__main__":
    main()
