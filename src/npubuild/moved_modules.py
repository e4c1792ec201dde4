"""Keeps the imports of scripts that were written for the first release working. New scripts use `npubuild.api`."""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

# The old name, and the modules that now hold what it had.
_MOVED: dict[str, tuple[str, ...]] = {
    "npubuild.actions": (),
    "npubuild.actions.job": ("npubuild.job",),
    "npubuild.actions.pip": ("npubuild.host.pip",),
    "npubuild.compile.setup": ("npubuild.files", "npubuild.compile.launcher"),
    "npubuild.compile.stale": ("npubuild.compat.dependency_files",),
    "npubuild.diagnose.matrix": ("npubuild.ascend.matrix",),
    "npubuild.host.cann": ("npubuild.ascend.cann",),
    "npubuild.host.npus": ("npubuild.ascend.npus",),
    "npubuild.sources.tree": ("npubuild.in_place.builds",),
}


class _Importer:
    """Python asks it only for a module that it has not found anywhere else."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _MOVED:
            return None
        return ModuleSpec(name, self, is_package=not _MOVED[name])  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for new_name in _MOVED[module.__name__]:
            members = vars(importlib.import_module(new_name))
            vars(module).update({name: value for name, value in members.items() if not name.startswith("__")})


def install() -> None:
    sys.meta_path.append(_Importer())
