"""Gives the rest of npubuild the facts about torch_npu and Ascend."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from npubuild.ascend import cann, npus
from npubuild.ascend.hardware import Hardware
from npubuild.ascend.matrix import Matrix, Release, VllmAscend, is_at_least, series_of, torch_of
from npubuild.core import Problem, msg
from npubuild.core.layout import Workspace
from npubuild.diagnose.findings import Check
from npubuild.host.machine import Facts, Machine
from npubuild.recipe.settings import Settings, Stored

if TYPE_CHECKING:
    from npubuild.ascend.environment import Environment

_OPERATOR_REPOSITORIES = ("transformer", "math", "nn")


class Ascend:
    default_task = "build_torch_npu"
    # The setting that names a person's own checkout, and the settings that conflict with it.
    checkout_setting = "source"
    settings_of_a_clone = ("op_plugin_ref",)
    # For each such setting, the files by which its checkout is recognised.
    signs_of_checkouts = {
        "source": ("ci/build.sh", "torch_npu/csrc"),
        "op_plugin_source": ("gencode.sh", "op_plugin"),
        "vllm_ascend_source": ("setup.py", "vllm_ascend"),
        **{f"ops_{name}_source": ("build.sh", f"cmake/aclnn_ops_{name}.h.in") for name in _OPERATOR_REPOSITORIES},
    }
    # The task that builds each operator repository, by the setting for its checkout.
    operator_tasks = {f"ops_{name}_source": f"build_ops_{name}" for name in _OPERATOR_REPOSITORIES}
    # The settings for checkouts that the default task builds.
    own_checkouts = ("source", "op_plugin_source")
    # Settings that name a program, which is remembered by its whole path.
    program_settings = ("install_into",)
    # The task that builds on the default one, in a venv of its own, and the setting for its checkout.
    plugin_task, plugin_setting = "build_vllm_ascend", "vllm_ascend_source"
    plugin_package, plugin_tests = "vllm_ascend", "tests/ut"
    # The step that installs the wheel.
    installing_step = "install:wheel"
    # A dev build's files are put in place by the first of these steps, and can be used after the second.
    files_step, env_step = "install:files", "install:env"
    # What the default task installs, and the folder of a checkout that has its tests.
    installed_packages = ("torch_npu", "torchnpugen")
    own_tests = "test"
    # In work/: the installed package, and the compilers of a default build. In the build tree: CMake's folder.
    installed_package, release_compilers = "python/venv/lib/python*/site-packages/torch_npu", "gcc/bin"
    build_folder = "build"
    # With these, a build takes no object from elsewhere, and installs nothing outside its workspace.
    settings_to_reproduce = {"ccache": "false", "distcc": "", "install_into": ""}
    # An argument may give each of these several values, for one build each.
    variant_settings = ("branch", "python")

    def __init__(
        self, machine: Machine, settings: Settings, workspace: Workspace, data_file: Callable[[str], Path]
    ) -> None:
        self.machine, self.settings, self.workspace, self.data_file = machine, settings, workspace, data_file
        # `doctor` sets this to the version in the person's own Python, and CANN is then judged by that.
        self.installed_torch_npu = ""

    @cached_property
    def hardware(self) -> Hardware:
        return Hardware(self.machine.root, self.setting("cann"), self._cann_prefix())

    def _cann_prefix(self) -> Path:
        return Path(self.setting("cann_prefix") or self.workspace.root / "Ascend")

    def settings_to_share(self) -> dict[str, str]:
        """Return the settings with which a second workspace finds what has been installed in this one."""
        return {"cann_prefix": str(self._cann_prefix())} if self._cann_prefix().is_dir() else {}

    @cached_property
    def matrix(self) -> Matrix:
        return Matrix(self.data_file("matrix.yaml"), self.workspace.state)

    @cached_property
    def release(self) -> Release:
        """Return the torch_npu release whose GCC and Python are used."""
        branch, based_on = self.settings["branch"], self.setting("based_on")
        names_a_release = "branch" in self.settings.origins and self.matrix.recognises(branch)
        ref = based_on if based_on and not names_a_release else branch
        release = self.matrix.find(ref, self.settings.default("branch"))
        if ref == "master":
            release = self._with_chosen_torch(release, based_on)
        if built_for := re.search(r"-cp3(\d+)-[^/]+\.whl$", self.setting("torch")):
            release = release._replace(pythons=tuple({f"3.{built_for[1]}"} & {*release.pythons}) or release.pythons)
        if self.setting("wheel") == "published":
            release = self._published_release(release)
        if vllm := self.vllm_ascend:
            shared = tuple(python for python in release.pythons if python in vllm.pythons)
            release = release._replace(pythons=shared or release.pythons)
        return release

    def release_refs(self) -> list[str]:
        """List the branches or tags of the release that a checkout is built as, the likeliest first."""
        named = [self.settings["branch"]] if "branch" in self.settings.origins else []
        # A feature branch may have a release's name in its own, and is no base.
        known = [name for name in (*named, self.setting("based_on")) if self.matrix.is_a_release_name(name)]
        return [*known, self.release.branch]

    @cached_property
    def vllm_ascend(self) -> VllmAscend | None:
        """Return the requirements of the person's vllm-ascend checkout, or else of the release that is named."""
        if checkout := self.setting("vllm_ascend_source"):
            from npubuild.ascend.vllm_checkout import read_needs

            with suppress(Problem):  # the recipe reports it, and other tasks do not need it
                return read_needs(Path(checkout), self.matrix)
        ref = self.setting("vllm_ascend")
        return self.matrix.vllm_ascend.get(ref) if ref else None

    def _with_chosen_torch(self, master: Release, based_on: str) -> Release:
        """Apply based_on= or torch= to master, which builds for several versions of torch."""
        torch = torch_of(Path(self.setting("torch")).name) or self.matrix.find(based_on or "master", "master").torch
        return master._replace(torch=torch) if torch and is_at_least(torch, master.torch) else master

    def _published_release(self, wanted: Release) -> Release:
        if (vllm := self.vllm_ascend) and (pinned := self.matrix.release_of(vllm.torch_npu)):
            return pinned._replace(published=vllm.torch_npu)
        if not self.hardware.cann_version:
            return wanted if wanted.published else self.matrix.newest_published(wanted.torch)
        return self.matrix.published_for(self.hardware.cann_version, wanted.torch)

    def inferred_settings(self, last_build: Mapping[str, Stored], arguments: Collection[str]) -> dict[str, str]:
        """Infer the branch: vllm-ascend pins a torch_npu, and a pull request keeps the release of the last build."""
        if self.vllm_ascend and not {"branch", "source"} & self.settings.origins.keys():
            return {"branch": self.matrix.ref_for(self.vllm_ascend.torch_npu)}
        if "based_on" not in self.settings.declared or "branch" not in self.settings.origins:
            return {}
        if "based_on" in arguments or self.matrix.recognises(self.settings["branch"]):
            return {}
        for name in ("branch", "based_on"):
            earlier = self.matrix.find(str(last_build.get(name, "")), "master")
            if earlier.torch:
                return {"based_on": earlier.branch if earlier.known else f"v{earlier.torch}"}
        return {}

    def is_for_hand_over(self, recipes: Collection[str]) -> bool:
        """Tell whether a run of these recipes makes a release, libtorch_npu or vllm-ascend."""
        settings = ("local_version", "manylinux", "vllm_ascend", "vllm_ascend_source")
        return any(map(self.setting, settings)) or "build_libtorch_npu" in recipes

    def defaults_for_hand_over(self) -> dict[str, str]:
        """Switch the default patch off. It is for debugging, and source= never gets it anyway."""
        is_default = "patches" in self.settings.declared and "patches" not in self.settings.origins
        return {"patches": "none"} if is_default and not self.setting("source") else {}

    def debugging_defaults_named(self) -> list[str]:
        """List `patches` if the person has asked for exactly the default patch."""
        is_named = "patches" in self.settings.origins and self.settings["patches"] == self.settings.default("patches")
        return ["patches"] if is_named else []

    @staticmethod
    def settings_given_for(pins: Mapping[str, object]) -> list[str]:
        """List the settings that count as given. A person's own checkout gets only the patches that were named."""
        return ["patches"] if pins.get("clone:patch:@commits") and pins.get("clone:patch") else []

    def settings_in_use(self, deciding: Mapping[str, Stored]) -> dict[str, Stored]:
        """Return the deciding settings, without the defaults that apply only to a clone."""
        used = dict(deciding)
        if self.setting("source"):
            for name in {"branch", "repo", "op_plugin_repo"} - ({"branch"} & self.settings.origins.keys()):
                used.pop(name, None)
            if "patches" not in self.settings.origins:
                used["patches"] = []
        return used

    @staticmethod
    def is_a_release(settings: Mapping[str, object]) -> bool:
        return bool(settings.get("local_version") or settings.get("manylinux"))

    def reject_release_with_dev_settings(self, remembered: Collection[str]) -> None:
        """Refuse a release build with a development setting, unless this very command names both."""
        releasing = [name for name in ("local_version", "manylinux") if self.setting(name)]
        developing = ["debug_files"] if self.setting("debug_files") and self.settings["debug_files"] else []
        if self.setting("build_type") in ("dev", "debug"):
            developing.append("build_type")
        if set(releasing) - set(remembered):
            developing = [name for name in developing if name in remembered]
        if releasing and developing:
            name, release = developing[0], releasing[0]
            what = msg("{0}={1} is for development, and {2}= makes a release", name, self.settings.shown(name), release)
            fix = msg(
                "One of them is remembered from an earlier run. Reset it with {0}= or {1}=, or give both.",
                name,
                release,
            )
            raise Problem(what, fix=fix)

    def wants_dry_run(self) -> bool:
        """Tell whether `exec` and `test` use the dry-run device. A faulty NPU is no reason for it."""
        if "dry_run" in self.settings.origins:
            return bool(self.settings["dry_run"])
        return not self.hardware.has_driver

    def dry_run_soc(self) -> str:
        return npus.soc_name(self.setting("soc") or "A2")

    def dry_run_cann(self) -> str:
        """Return the version of CANN that the dry-run device claims. torch_npu chooses some kernels by it."""
        return self.hardware.cann_version or self.release.cann or self.matrix.find("master", "master").cann

    def facts(self) -> Facts:
        hardware = self.hardware
        return {
            "host.cann_version": lambda: hardware.cann_version,
            "host.cann_home": lambda: hardware.cann.home if hardware.cann else "",
            "host.cann_env": lambda: hardware.cann.set_env if hardware.cann else "",
            "host.cann_series": lambda: series_of(hardware.cann_version),
            "host.ir_env": lambda: hardware.cann.ir_env if hardware.cann else "",
            "host.atb_env": lambda: hardware.cann.atb_env if hardware.cann else "",
            "host.bisheng": lambda: hardware.cann.bisheng if hardware.cann else "",
            "host.bisheng_headers": lambda: cann.headers_for_bisheng(hardware.root),
            "host.driver": lambda: hardware.driver.get("Version", ""),
            "host.device_fault": lambda: hardware.device_fault,
            "host.has_driver": lambda: hardware.has_driver,
            "host.dry_run_soc": self.dry_run_soc,
            "host.dry_run_cann": self.dry_run_cann,
            "host.chip": lambda: hardware.chip,
            "release.torch": lambda: self.release.torch,
            "release.series": lambda: self.release.series,
            "release.published": lambda: self.release.published,
            "release.canns": lambda: self.matrix.declared_canns(self.release),
            "release.pythons": lambda: list(self.release.pythons),
            "release.arm_cpu_on_pypi": lambda: not self.matrix.needs_cpu_index(self.release.torch, "aarch64"),
            "release.vllm": self._vllm_ref,
            "release.gcc": lambda: self.release.gcc,
            "release.gcc_sha256": lambda: self.matrix.data["gcc_sha256"][self.release.gcc],
        }

    def checks(self) -> dict[str, Check]:
        from npubuild.ascend.hardware_checks import HardwareChecks
        from npubuild.ascend.toolchain_checks import ToolchainChecks

        tools = ToolchainChecks(self.machine, self.settings, self.matrix, lambda: self.release)
        arch = self.machine.arch
        hardware = HardwareChecks(self.hardware, arch, self.matrix, self._release_for_cann, self.vllm_ascend)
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

    def _release_for_cann(self) -> Release | None:
        """Return the release that CANN must fit, or None if the table lacks the installed one."""
        if self.installed_torch_npu and not {"branch", "source", "based_on"} & self.settings.origins.keys():
            return self.matrix.release_of(self.installed_torch_npu)
        return self.release

    def examine_environment(self) -> "Environment":
        """Examine the Python of install_into=, or else the shell's."""
        from npubuild.ascend.environment import examine
        from npubuild.ascend.pip_commands import Indexes

        indexes = Indexes(self.setting("pip_index"), self.setting("torch_index"), self.setting("ascend_index"))
        return examine(self.setting("install_into"), self.matrix, self.hardware, self.machine.arch, indexes)

    def facts_for_lock(self) -> dict[str, str]:
        """Return the facts that can change a result, but cannot be pinned."""
        return {"cann": self.hardware.cann_version}

    def _vllm_ref(self) -> str:
        """Return the vllm ref to build. A release of vllm-ascend has the same number as its vllm."""
        if self.vllm_ascend:
            return f"v{self.vllm_ascend.vllm}"
        number = re.match(r"v\d+\.\d+\.\d+", self.setting("vllm_ascend"))
        return number[0] if number else ""

    def setting(self, name: str) -> str:
        """Return a setting's value. It may be missing, if a user's recipe replaces the one that declares it."""
        return str(self.settings.values.get(name, ""))
