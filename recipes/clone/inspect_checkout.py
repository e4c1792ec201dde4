"""Reads what later steps need from a torch_npu checkout, and refuses one that would build wrongly in silence."""

import argparse
from pathlib import Path

from choose_packages import named_torch, other_requirements, own_torch, with_build_requirements
from common.source_versions import text_of
from common.upstream_args import UpstreamArgs
from packaging.version import Version

from npubuild.api import BuildTree, Problem, Repository, joined, msg, step
from npubuild.api.ascend import Matrix

_OP_PLUGIN = "third_party/op-plugin"


def require_whole(tree: Path, optional: list[str], prefix: str = "") -> None:
    """Refuse sources with an empty submodule. setup.py would silently leave out an empty torchair."""
    for submodule in Repository(tree / prefix).submodules("HEAD", "."):
        path = f"{prefix}{submodule.path}/"
        if path.rstrip("/") in optional:
            continue
        if path.startswith("third_party/acl_src/") and (tree / "third_party/acl/inc/acl/acl.h").exists():
            continue  # a build has deleted it, after copying the headers that are needed
        if not any((tree / path).glob("[!.]*")):
            fix = msg("Run `git submodule update --init --recursive` in your checkout.")
            raise Problem(msg("the submodule {0} is empty", path.rstrip("/")), fix=fix)
        if (tree / path / ".git").exists():
            require_whole(tree, optional, path)


def warn_of_another_release(requirement: str, expected_torch: str, gcc: str, matrix: Matrix) -> None:
    """Warn if the sources are for another release than the one for which GCC and Python were chosen."""
    torch = Version(requirement.removeprefix("torch==")).base_version
    needed = matrix.find(f"v{torch}", "master")
    if expected_torch not in ("", torch) or needed.gcc != gcc:
        warning = msg(
            "the sources pin torch {0}, but GCC {1} and Python were chosen for another; pass based_on=v{2}",
            torch,
            gcc,
            torch,
        )
        step.warn(warning)


def require_no_pointers(tree: Path, checkout: Path) -> None:
    for path in filter(Path.is_file, tree.glob("third_party/dvm/dvm/prebuild/*")):
        if path.stat().st_size < 1024 and path.read_bytes().startswith(b"version https://git-lfs"):
            fix = msg("Install git-lfs, run `git -C {0}/third_party/dvm/dvm lfs pull`, and run again.\n", checkout)
            fix = joined("", [fix, msg("If your system has no package for it, take it from conda-forge.")])
            raise Problem(
                msg("this is a Git LFS pointer, not DVM's kernel"), where=checkout / path.relative_to(tree), fix=fix
            )


def uses_bisheng(tree: Path) -> bool:
    """Tell whether the sources compile kernels if CMake finds bisheng."""
    scripts = [tree / "CMakeLists.txt", *tree.glob("cmake/*.cmake")]
    step.watch(*scripts, tree / "cmake")
    return any("ENV{BISHENG}" in text_of(script) for script in scripts)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("tree", type=Path)
    parser.add_argument("--arch")
    parser.add_argument("--expected-torch")
    parser.add_argument("--gcc")
    parser.add_argument("--torch", default="")
    parser.add_argument("--upstream-args", type=UpstreamArgs.parse, default="")
    parser.add_argument("--optional", default="")
    parser.add_argument("packages", nargs="*")
    args = parser.parse_intermixed_args()
    tree, repository = args.tree, Repository(args.tree)
    checkout = Path(BuildTree(tree).origin["checkout"] or tree)
    if (tree / "gencode.sh").exists():
        fix = msg("Name it with op_plugin_source=, and reset the other setting with source=")
        raise Problem(msg("this is a checkout of op-plugin, not of torch_npu"), where=checkout, fix=fix)
    if not (tree / "ci/build.sh").exists() or not repository.is_checked_out():
        what = msg("this is not a git checkout of torch_npu: it needs a commit, and ci/build.sh")
        raise Problem(what, where=checkout, fix=msg("Check source= or repo=."))
    commit, epoch = repository.git("log", "-1", "--no-show-signature", "--format=%H %ct").split()
    op_plugin = BuildTree(tree).checkouts.get(_OP_PLUGIN)
    if op_plugin and not (tree / _OP_PLUGIN / "op_plugin").is_dir():
        raise Problem(msg("this is not a checkout of op-plugin"), where=op_plugin, fix=msg("Check op_plugin_source=."))
    require_whole(tree, args.optional.split(","))
    require_no_pointers(tree, checkout)
    matrix = Matrix(step.data_file("matrix.yaml"))
    requirement, index = own_torch(tree, args.expected_torch, args.arch, matrix)
    if args.gcc:
        warn_of_another_release(requirement, args.expected_torch, args.gcc, matrix)
    if args.torch:
        requirement, index = named_torch(tree, args.torch, args.arch, matrix)
    others = other_requirements(tree)
    step.publish(uses_bisheng=uses_bisheng(tree))
    step.publish(packages=with_build_requirements(tree, args.packages) if args.upstream_args.uses_scikit_build else [])
    step.watch(tree / "requirements.txt", repository.git_path("HEAD"), repository.git_path("logs/HEAD"))
    step.publish(commit=commit, epoch=epoch, torch=[requirement, *others] if others else requirement, index=index)


if __name__ == "__main__":
    main()
