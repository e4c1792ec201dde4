"""Refuses a torch or torch_npu that vllm-ascend does not accept, while nothing has been compiled yet."""

import argparse
import re
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import VERSION_PATTERN
from projects import requirements_in

from npubuild.api import Problem, msg, step
from npubuild.api.ascend import Matrix, verified_vllm


def versions_to_come(args: argparse.Namespace) -> dict[str, str]:
    if args.published:
        return {"torch-npu": args.published}
    torch = args.requirements[0].removeprefix("torch==")
    listing = args.sources / "version.txt"
    step.watch(listing)
    own = re.findall(r"^\d+\.\d+\.[\w.]+", listing.read_text("utf-8-sig"), re.MULTILINE) if listing.exists() else []
    # master lists several, and takes its torch's.
    return {"torch": torch, "torch-npu": own[0] if len(own) == 1 else torch.partition("+")[0]}


def how_to_meet(pin: Requirement | None) -> str:
    matrix = Matrix(step.data_file("matrix.yaml"))
    for specifier in pin.specifier if pin else ():
        if ref := matrix.ref_for(specifier.version):
            return msg("Pass branch={0}, which builds torch_npu {1}.", ref, specifier.version)
    return msg("Pass a branch= that builds it. `{program} versions --all` lists them.")


def choose_vllm(args: argparse.Namespace) -> None:
    """Choose the vllm to build with: a release for a release, and otherwise the commit that the sources name."""
    is_a_release = re.fullmatch(f"(?=v){VERSION_PATTERN}", args.ref or "", re.VERBOSE | re.IGNORECASE)
    commit, tag = ("", "") if is_a_release else verified_vllm(args.pins.parent)
    if not (args.vllm or commit or args.listed_vllm):
        raise Problem(msg("it is not known which vllm goes with this vllm-ascend"), fix=msg("Name its tag with vllm=."))
    step.publish(verified_vllm=commit, verified_tag=tag if commit else "")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("pins", type=Path)
    parser.add_argument("requirements", nargs="*", help="those of torch_npu's sources, with torch first")
    parser.add_argument("--sources", type=Path)
    for name in ("published", "soc", "atb", "vllm", "ref", "listed-vllm"):
        parser.add_argument(f"--{name}")
    args = parser.parse_intermixed_args()
    pins = {str(canonicalize_name(each.name)): each for each in requirements_in(args.pins.absolute())}
    for name, version in versions_to_come(args).items():
        if name in pins and not pins[name].specifier.contains(version, prereleases=True):
            what = msg("this vllm-ascend needs {0}, and the workspace would have {1}", pins[name], version)
            raise Problem(what, fix=how_to_meet(pins.get("torch-npu")))
    choose_vllm(args)
    if not args.soc:
        fix = msg("Pass it, as in soc=Ascend910B4 or soc=Ascend910_9392.")
        raise Problem(msg("vllm-ascend needs the chip's exact name"), fix=fix)
    if not args.atb:
        step.warn(msg("NNAL was not found. vllm-ascend builds without it, but needs its libatb.so to run a model"))


if __name__ == "__main__":
    main()
