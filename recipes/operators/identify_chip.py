"""Turns a chip's name, from npu-smi or soc=, into the names that CANN's tools take."""

import argparse
import re

from common.activated import activated
from common.chips import chip_named

from npubuild.api import step

_ASK_ACL = "import acl; print('soc', acl.get_soc_name())"


def exact_name(name: str) -> str:
    """Return a chip's exact name, such as Ascend910B4 or Ascend910_9392, or "" for the name of a family."""
    short = re.sub("(?i)^ascend", "", name)
    if named := re.fullmatch(r"(?i)(950(?:PR|DT))(_\w+)", short):
        return f"Ascend{named[1].upper()}{named[2]}"  # its id has both cases, as in 957b and 95A1
    return f"Ascend{short.upper()}" if re.fullmatch(r"(?i)(910B|310[PB])\d.*|910_93\d\d", short) else ""


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("name")
    parser.add_argument("--cann")
    args = parser.parse_args()
    chip, soc = chip_named(args.name, step.data_file("chips.yaml")), exact_name(args.name)
    if re.fullmatch("Ascend910|(Ascend)?950(PR|DT)", args.name):  # npu-smi says no more of an A3 or a 950
        soc = "".join(
            re.findall(r"^soc (Ascend\w+)", step.attempt(activated(args.cann, "python3", "-c", _ASK_ACL))[1], re.M)
        )
    step.publish(soc=soc, npu_arch=chip.npu_arch, ops_soc=chip.ops_soc)


if __name__ == "__main__":
    main()
