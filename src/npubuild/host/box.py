"""The box as one object. Each probe runs when it is first asked for, so a run pays only for what it uses."""

import os
import sysconfig
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from npubuild.host import cann, npus, system

if TYPE_CHECKING:
    from npubuild.host.pythons import Python


class Box:
    def __init__(self, root: Path, preferred_cann: str = "") -> None:
        self.root, self._preferred_cann = root, preferred_cann
        self.arch = os.uname().machine

    @cached_property
    def os_release(self) -> dict[str, str]:
        return system.os_release(self.root)

    @cached_property
    def cpus(self) -> int:
        return system.usable_cpus(self.root)

    @cached_property
    def gib(self) -> float:
        return system.usable_gib(self.root)

    @cached_property
    def pythons(self) -> "list[Python]":
        from npubuild.host.pythons import find_pythons

        return find_pythons(self.root)

    @cached_property
    def canns(self) -> list[cann.Cann]:
        return cann.find_canns(self.root, self._preferred_cann)

    @property
    def cann(self) -> cann.Cann | None:
        return self.canns[0] if self.canns else None

    @cached_property
    def driver(self) -> dict[str, str]:
        return cann.read_component(self.root, "driver")

    @cached_property
    def smi(self) -> tuple[list[npus.Npu], str]:
        return npus.query_smi(self.root)

    @cached_property
    def device_fault(self) -> str:
        """Why no NPU can be used, or nothing."""
        return "; ".join(npus.node_faults(self.root))

    @cached_property
    def chip(self) -> str:
        """Unlike the doctor, a step that needs the chip can wait for a slow npu-smi."""
        found = npus.query_smi(self.root, 20)[0]
        return found[0].name if found else ""

    def facts(self) -> dict[str, Callable[[], Any]]:
        """What recipes read as {{ host.NAME }}."""
        return {
            "host.arch": lambda: self.arch,
            "host.libc": system.libc,
            "host.distribution": lambda: "-".join(self.os_release.get(key, "") for key in ("ID", "VERSION_ID")),
            "host.cann_version": lambda: self.cann.version if self.cann else "",
            "host.cann_home": lambda: self.cann.home if self.cann else "",
            "host.cann_env": lambda: self.cann.set_env if self.cann else "",
            "host.bisheng_headers": lambda: cann.headers_for_bisheng(self.root),
            "host.driver": lambda: self.driver.get("Version", ""),
            "host.device_fault": lambda: self.device_fault,
            "host.chip": lambda: self.chip,
            "host.python_header": lambda: os.path.join(sysconfig.get_paths()["include"], "Python.h"),
            "host.fetch_only": lambda: False,
        }
