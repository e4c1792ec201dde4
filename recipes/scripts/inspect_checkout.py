"""Reads what later steps need from a torch_npu checkout, and refuses one that would build wrongly in silence."""

import argparse
import re
from pathlib import Path

from packaging.version import Version

from npubuild import step
from npubuild.errors import Problem
from npubuild.sources.repository import Repository

CPU_INDEX = "https://download.pytorch.org/whl/cpu"
# From this release on, PyPI's torch for aarch64 may be a CUDA build too.
FIRST_CUDA_ON_ARM = Version("2.11")


def torch_requirement(requirements: str, arch: str) -> tuple[str, str]:
    """The requirement of a CPU build, and the index that it needs besides pip's own, if any."""
    pin = re.search(r"^torch\s*==\s*([^\s;#]+)", requirements, re.MULTILINE)
    if not pin:
        raise Problem("requirements.txt does not pin torch", fix="Add a line such as torch==2.7.1.")
    version = Version(pin[1])
    if arch == "aarch64" and not version.local and version < FIRST_CUDA_ON_ARM:
        return f"torch=={version}", ""
    index = re.search(r"index-url[ =](\S+/cpu)\b", requirements)
    return f"torch=={version.public}+cpu", index[1] if index else CPU_INDEX


def require_whole(repository: Repository, prefix: str = "") -> None:
    """setup.py fetches submodules only if all are empty, and leaves an empty torchair out without a word."""
    for submodule in repository.submodules("HEAD", "."):
        folder = repository.folder / submodule.path
        if (folder / ".git").exists() and any(folder.glob("[!.]*")):
            require_whole(Repository(folder), f"{prefix}{submodule.path}/")
        elif not any(folder.glob("[!.]*")):
            fix = "Run `git submodule update --init --recursive` in your checkout."
            raise Problem(f"the submodule {prefix}{submodule.path} is empty", fix=fix)


def require_no_pointers(tree: Path) -> None:
    for path in filter(Path.is_file, tree.glob("third_party/dvm/dvm/prebuild/*")):
        if path.stat().st_size < 1024 and path.read_bytes().startswith(b"version https://git-lfs"):
            fix = f"Install git-lfs, run `git -C {path.parents[1]} lfs pull`, and run again."
            raise Problem("this is a Git LFS pointer, not DVM's kernel", where=path, fix=fix)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("tree", type=Path)
    parser.add_argument("--arch")
    parser.add_argument("--expected-torch")
    args = parser.parse_args()
    tree, repository = args.tree, Repository(args.tree)
    if not (tree / "ci/build.sh").exists():
        raise Problem(
            "this is not a torch_npu checkout: it has no ci/build.sh", where=tree, fix="Check source= or repo=."
        )
    commit, epoch = repository.git("log", "-1", "--no-show-signature", "--format=%H %ct").split()
    require_whole(repository)
    require_no_pointers(tree)
    requirement, index = torch_requirement((tree / "requirements.txt").read_text(encoding="utf-8-sig"), args.arch)
    if args.expected_torch and not re.match(rf"torch=={re.escape(args.expected_torch)}\b", requirement):
        step.warn(
            f"the sources pin {requirement}, but GCC and Python were chosen for {args.expected_torch}; see branch="
        )
    git = Path(repository.git("rev-parse", "--absolute-git-dir"))
    step.watch(tree / "requirements.txt", git / "HEAD", git / "logs/HEAD")
    step.publish(commit=commit, epoch=epoch, torch=requirement, index=index)


if __name__ == "__main__":
    main()
