"""What the rest of npubuild is told about torch_npu and Ascend."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from npubuild.ascend import cann
from npubuild.ascend.hardware import Hardware
from npubuild.ascend.matrix import Matrix, Release
from npubuild.diagnose.domain import Domain
from npubuild.diagnose.findings import Check
from npubuild.host.machine import Facts
from npubuild.recipe.settings import Stored


class Ascend(Domain):
    default_task = "build_torch_npu"
    checkout_setting = "source"
    installed_packages = ("torch_npu", "torchnpugen")
    own_tests = "test"
    settings_to_reproduce = {"ccache": "false", "distcc": "", "install_into": ""}

    @cached_property
    def hardware(self) -> Hardware:
        prefix = Path(self._setting("cann_prefix") or self.workspace.root / "Ascend")
        return Hardware(self.machine.root, self._setting("cann"), prefix)

    @cached_property
    def matrix(self) -> Matrix:
        return Matrix(self.data_file("matrix.yaml"), self.workspace.state)

    @cached_property
    def release(self) -> Release:
        """The release whose GCC and Python are used."""
        branch, based_on = self.settings["branch"], self._setting("based_on")
        names_a_release = "branch" in self.settings.origins and self.matrix.recognises(branch)
        ref = based_on if based_on and not names_a_release else branch
        asked = self.matrix.find(ref, self.settings.default("branch"))
        if self._setting("wheel") == "published":
            return self.matrix.published_for(self.hardware.cann_version, asked.torch)
        return asked

    def inherited_settings(self, last_build: Mapping[str, Stored]) -> dict[str, str]:
        """A pull request or a feature branch keeps the release that was built before it."""
        if "based_on" not in self.settings.declared or "branch" not in self.settings.origins:
            return {}
        if self.matrix.recognises(self.settings["branch"]):
            return {}
        for name in ("branch", "based_on"):
            earlier = self.matrix.find(str(last_build.get(name, "")), "master")
            if earlier.torch:
                return {"based_on": earlier.branch if earlier.known else f"v{earlier.torch}"}
        return {}

    def facts(self) -> Facts:
        hardware = self.hardware
        return {
            "host.cann_version": lambda: hardware.cann_version,
            "host.cann_home": lambda: hardware.cann.home if hardware.cann else "",
            "host.cann_env": lambda: hardware.cann.set_env if hardware.cann else "",
            "host.bisheng_headers": lambda: cann.headers_for_bisheng(hardware.root),
            "host.driver": lambda: hardware.driver.get("Version", ""),
            "host.device_fault": lambda: hardware.device_fault,
            "host.chip": lambda: hardware.chip,
            "release.torch": lambda: self.release.torch,
            "release.series": lambda: self.release.series,
            "release.published": lambda: self.release.published,
            "release.pythons": lambda: list(self.release.pythons),
            "release.gcc": lambda: self.release.gcc,
            "release.gcc_sha256": lambda: self.matrix.data["gcc_sha256"][self.release.gcc],
        }

    def checks(self) -> dict[str, Check]:
        from npubuild.ascend.hardware_checks import HardwareChecks
        from npubuild.ascend.toolchain_checks import ToolchainChecks

        tools = ToolchainChecks(self.machine, self.settings, self.matrix, lambda: self.release)
        hardware = HardwareChecks(self.hardware, self.machine.arch, self.matrix, lambda: self.release)
        return {
            "release": tools.known_release,
            "python": tools.python,
            "install_into": tools.install_into,
            "compiler": tools.compiler,
            "cmake": tools.cmake,
            "cann_at_least": hardware.cann_at_least,
            "cann": hardware.cann_fits,
            "npu": hardware.npu,
        }

    def describe(self) -> dict[str, object]:
        return self.hardware.describe()

    def facts_for_lock(self) -> dict[str, str]:
        return {"cann": self.hardware.cann_version}

    def _setting(self, name: str) -> str:
        """A user's recipe may have replaced the one that declares it."""
        return str(self.settings.values.get(name, ""))
