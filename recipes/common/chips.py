"""Looks up the names that CANN's tools use for each family of chips."""

from pathlib import Path
from typing import NamedTuple

from npubuild.api import Problem, load_yaml, msg
from npubuild.api.ascend import family_of


class ChipNames(NamedTuple):
    npu_arch: str
    ops_soc: str
    package: str


def chip_named(name: str, table: Path) -> ChipNames:
    """Look up a chip, a family, or an operator repository's --soc in `table`, which is chips.yaml."""
    chips = {}
    for family, row in load_yaml(table).items():
        chips[family] = ChipNames(*(row[key] for key in ChipNames._fields))
    # npu-smi calls an A3 "Ascend910", while "ascend910" as a --soc is the first generation.
    if name == "Ascend910":
        return chips["A3"]
    for family, chip in chips.items():
        if name.lower() in (family.lower(), chip.ops_soc.lower()):
            return chip
    if family_of(name) not in chips:
        fix = msg("Pass one such as soc=Ascend910B4.")
        raise Problem(msg("'{0}' is not a chip that npubuild knows", name), fix=fix)
    return chips[family_of(name)]
