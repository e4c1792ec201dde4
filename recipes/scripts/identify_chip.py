"""Turns a chip's name, from npu-smi or soc=, into the names that CANN's tools take."""

import argparse
import re
from pathlib import Path
from typing import Any

from activated import activated

from npubuild import document, step
from npubuild.errors import Problem
from npubuild.host.npus import family_of

DATA = Path(__file__).parents[1] / "data"
_ASK_ACL = "import acl; print('soc', acl.get_soc_name())"


def chip_row(name: str) -> dict[str, Any]:
    """`name` may also be a family, or an operator repository's --soc."""
    chips: dict[str, Any] = document.load(DATA / "chips.yaml")
    aliases = {key.lower(): family for family, row in chips.items() for key in (family, row["ops_soc"])}
    # npu-smi calls an A3 "Ascend910", while "ascend910" as a --soc is the first generation.
    family = "A3" if name == "Ascend910" else aliases.get(name.lower()) or family_of(name)
    if family not in chips:
        raise Problem(f"'{name}' is not a chip that npubuild knows", fix="Pass one such as soc=Ascend910B4.")
    return dict(chips[family])


def exact_name(name: str) -> str:
    """As in Ascend910B4 or Ascend910_9392, or nothing for a name that stands for a whole family."""
    short = re.sub("(?i)^ascend", "", name)
    return f"Ascend{short.upper()}" if re.fullmatch(r"(?i)(910B|310[PB])\d.*|910_93\d\d", short) else ""


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("name")
    parser.add_argument("--cann")
    args = parser.parse_args()
    row, soc = chip_row(args.name), exact_name(args.name)
    if args.name == "Ascend910":
        soc = "".join(
            re.findall(r"^soc (Ascend\w+)", step.attempt(activated(args.cann, "python3", "-c", _ASK_ACL))[1], re.M)
        )
    step.publish(soc=soc, npu_arch=row["npu_arch"], ops_soc=row["ops_soc"])


if __name__ == "__main__":
    main()
