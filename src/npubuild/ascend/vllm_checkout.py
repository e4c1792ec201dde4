"""Reads the versions that a checkout of vllm-ascend requires."""

import re
from pathlib import Path

from npubuild.ascend.matrix import Matrix, VllmAscend
from npubuild.core import Problem, msg
from npubuild.host.system import read


def verified_vllm(checkout: Path) -> tuple[str, str]:
    """Return the commit and the tag of vllm that a checkout was tested with. Each is "" if it is not named."""

    def named_in(name: str) -> str:
        text = read(checkout / ".github" / name).strip()
        return text if re.fullmatch(r"\w[\w.+-]*", text) else ""

    return named_in("vllm-main-verified.commit"), named_in("vllm-release-tag.commit")


def read_needs(checkout: Path, matrix: Matrix) -> VllmAscend:
    """Read a checkout's requirements. Take those that it does not state from the table's entry for main."""
    pins = dict(re.findall(r"^([\w-]+)===?([\w.+]+)", read(checkout / "requirements.txt"), re.MULTILINE))
    if "torch-npu" not in pins:
        fix = msg("Name the top folder of a checkout of vllm-ascend.")
        raise Problem(msg("its requirements.txt does not pin torch-npu"), where=checkout, fix=fix)
    main = matrix.vllm_ascend.get("main", VllmAscend("", "", "", "", ()))
    image = re.search(r'(?:ascend/cann:|CANN_VERSION="?)(\d[\w.]+)', read(checkout / "Dockerfile"))
    cann = image[1].upper() if image else main.cann
    return main._replace(
        ref=checkout.resolve().name,
        vllm=verified_vllm(checkout)[0] or msg("unknown"),
        torch_npu=pins["torch-npu"],
        triton_ascend=pins.get("triton-ascend", ""),
        cann=cann,
        least_cann=cann,
    )
