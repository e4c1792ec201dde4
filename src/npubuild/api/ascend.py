"""Gives scripts the version table, and what npubuild knows of CANN and the chips."""

from npubuild.ascend.cann import find_canns
from npubuild.ascend.matrix import Matrix
from npubuild.ascend.npus import family_of
from npubuild.ascend.pip_commands import CPU_INDEX
from npubuild.ascend.vllm_checkout import verified_vllm

__all__ = ["CPU_INDEX", "Matrix", "family_of", "find_canns", "verified_vllm"]
