"""What a checkout of vllm-ascend says about the versions that it goes with."""

import re
from pathlib import Path

from npubuild.ascend.matrix import Matrix, VllmAscend
from npubuild.core import Problem, msg
from npubuild.host.system import read

COMMIT_FILE, TAG_FILE = ".github/vllm-main-verified.commit", ".github/vllm-release-tag.commit"


def vllm_named_in(path: Path) -> str:
    """The commit or the tag in one of those two files, or nothing."""
    text = read(path).strip()
    return text if re.fullmatch(r"\w[\w.+-]*", text) else ""


def read_needs(checkout: Path, matrix: Matrix) -> VllmAscend:
    """What the checkout does not say is as on main."""
    pins = dict(re.findall(r"^([\w-]+)===?([\w.+]+)", read(checkout / "requirements.txt"), re.MULTILINE))
    if "torch-npu" not in pins:
        fix = msg("Name the top folder of a checkout of vllm-ascend.")
        raise Problem(msg("its requirements.txt does not pin torch-npu"), where=checkout, fix=fix)
    main = matrix.vllm_ascend.get("main", VllmAscend("", "", "", "", ()))
    image = re.search(r'(?:ascend/cann:|CANN_VERSION="?)(\d[\w.]+)', read(checkout / "Dockerfile"))
    cann = image[1].upper() if image else main.cann
    return main._replace(
        ref=checkout.resolve().name,
        vllm=vllm_named_in(checkout / COMMIT_FILE) or msg("unknown"),
        torch_npu=pins["torch-npu"],
        triton_ascend=pins.get("triton-ascend", ""),
        cann=cann,
        least_cann=cann,
    )
