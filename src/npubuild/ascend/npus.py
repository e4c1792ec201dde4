"""Finds the NPUs, from `npu-smi info` and the device nodes."""

import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from npubuild.core import msg
from npubuild.host.system import ask

SMI_SECONDS = 30
MANAGEMENT_NODES = ("davinci_manager", "devmm_svm", "hisi_hdc")
NO_SMI = msg("npu-smi is not installed")
NO_NODES = "no /dev/davinci<N>"
UNKNOWN_FAMILY = "unknown"
_PATTERNS = (
    (r"910B\d.*", "A2"),
    (r"Ascend910|910_93\d*|910C", "A3"),
    (r"910(Premium|Pro)?[AB]?", "910"),
    (r"310P.*", "310P"),
    (r"310B.*", "310B"),
    (r"950.*", "950"),
)
FAMILIES = tuple(family for _, family in _PATTERNS)


class Npu(NamedTuple):
    card: int
    chip: int
    name: str
    family: str
    health: str
    memory_used_mb: int
    memory_total_mb: int
    busy: bool


class SmiAnswer(NamedTuple):
    chips: list[Npu]
    # Why no NPU could be listed.
    fault: str = ""
    timed_out: bool = False


def family_of(name: str) -> str:
    short = re.sub("(?i)^ascend ?", "", name)
    for pattern, family in _PATTERNS:
        if re.fullmatch(pattern, name, re.IGNORECASE) or re.fullmatch(pattern, short, re.IGNORECASE):
            return family
    return UNKNOWN_FAMILY


def parse_smi(output: str) -> list[Npu]:
    from npubuild.ascend.smi_table import read_chips  # a run with nothing to do starts faster without it

    return [Npu(family=family_of(chip.name), **chip._asdict()) for chip in read_chips(output)]


def query_smi(root: Path) -> SmiAnswer:
    folders = [str(root / name) for name in ("usr/local/bin", "usr/local/sbin", "usr/bin", "usr/sbin")]
    if root == Path("/"):
        folders = os.get_exec_path() + folders
    program = shutil.which("npu-smi", path=os.pathsep.join(folders))
    if not program:
        return SmiAnswer([], NO_SMI)
    status, output = ask([program, "info"], SMI_SECONDS)
    if status is None:
        return SmiAnswer([], msg("npu-smi did not answer within {0} s", format(SMI_SECONDS, "g")), timed_out=True)
    if chips := parse_smi(output):
        return SmiAnswer(chips)
    last_line = output.strip().rpartition("\n")[2] or msg("exit status {0}", status)
    return SmiAnswer([], f"npu-smi failed: {last_line[:200]}")


def device_nodes(root: Path) -> list[Path]:
    return sorted(root.glob("dev/davinci[0-9]*"), key=lambda path: (len(path.name), path.name))


def node_faults(root: Path) -> list[str]:
    chips = device_nodes(root)
    nodes = [*(chips or [root / "dev/davinci<N>"]), *(root / "dev" / name for name in MANAGEMENT_NODES)]
    if not any(node.exists() for node in nodes):
        return [NO_NODES]
    faults = []
    for node in nodes:
        if not node.exists():
            faults.append(msg("/dev/{0} is missing", node.name))
        elif not os.access(node, os.R_OK | os.W_OK):
            faults.append(msg("/dev/{0} cannot be opened", node.name))
    return faults
