"""The part of npubuild's knowledge that belongs to one family of projects and hardware, and is not recipe data."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from npubuild.diagnose.findings import Check
from npubuild.host.machine import Facts, Machine
from npubuild.recipe.settings import Settings, Stored
from npubuild.workspace import Workspace


class Domain(ABC):
    default_task: ClassVar[str]
    # The setting that names a person's own checkout.
    checkout_setting: ClassVar[str]
    # Those that cannot be given together with it.
    settings_of_a_clone: ClassVar[tuple[str, ...]] = ()
    # What the default task installs, and the folder of a checkout that has its tests.
    installed_packages: ClassVar[Sequence[str]]
    own_tests: ClassVar[str]
    # With these, a build takes no object from elsewhere, and installs nothing outside its workspace.
    settings_to_reproduce: ClassVar[Mapping[str, str]]
    # The bundled recipes' settings that the first release did not have.
    later_settings: ClassVar[Collection[str]]
    # An argument may give each of these several values, for one build each.
    variant_settings: ClassVar[Sequence[str]]

    def __init__(
        self, machine: Machine, settings: Settings, workspace: Workspace, data_file: Callable[[str], Path]
    ) -> None:
        self.machine, self.settings, self.workspace, self.data_file = machine, settings, workspace, data_file

    @abstractmethod
    def facts(self) -> Facts:
        """What recipes can read, besides the machine's own facts."""

    @abstractmethod
    def checks(self) -> Mapping[str, Check]:
        """What recipes can name under `checks`, besides the general checks."""

    @abstractmethod
    def describe(self) -> Mapping[str, object]:
        """Its part of `doctor --json`."""

    @abstractmethod
    def facts_for_lock(self) -> dict[str, str]:
        """What can change a result, but cannot be pinned."""

    @abstractmethod
    def settings_to_share(self) -> dict[str, str]:
        """With these, a second workspace finds what has been installed in this one."""

    @abstractmethod
    def inferred_settings(self, last_build: Mapping[str, Stored], arguments: Collection[str]) -> dict[str, str]:
        """Settings that nobody has given, and that follow from other ones or from those of the last build."""
