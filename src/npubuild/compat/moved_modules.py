"""Keeps the imports of scripts that were written for an earlier release working. New scripts use `npubuild.api`."""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

# Inside the package: the old name, and the modules that now hold what it had.
_MOVED: dict[str, tuple[str, ...]] = {
    **{name: (f"core.{name}",) for name in ("document", "errors", "files", "job", "store")},
    "actions": (),
    "actions.job": ("core.job",),
    "actions.pip": ("host.pip",),
    "cli": (),
    "cli.main": ("commands.main",),
    "compile.setup": ("core.files", "compile.launcher"),
    "compile.stale": ("compat.api",),
    "diagnose.matrix": ("ascend.matrix", "compat.api"),
    "host.cann": ("ascend.cann",),
    "host.npus": ("ascend.npus",),
    "sources": (),
    "sources.repository": ("trees.repository",),
    "sources.tree": ("trees.in_place", "compat.api"),
}

# What `npubuild.api` once offered to every script, by the module that has it now.
_RETIRED_FROM_API = {
    "ascend.cann": ("find_canns",),
    "ascend.matrix": ("SUPPORTED",),
    "ascend.npus": ("family_of",),
    "cache.stage_results": ("StageCache",),
    "compat.api": ("CMakeBuild", "Matrix", "changed_outside", "objects_of", "objects_that_read"),
    "compile.database": ("write_editor_database",),
    "compile.launcher": ("Launcher", "remote_name"),
    "core.contents": ("File", "differing", "read_file", "write_file"),
    "host.pythons": ("choose_python", "find_pythons", "probe_python"),
}


class _Importer:
    """Python asks it only for a module that it has not found anywhere else."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name.removeprefix("npubuild.") not in _MOVED or not name.startswith("npubuild."):
            return None
        return ModuleSpec(name, self, is_package=not _MOVED[name.removeprefix("npubuild.")])  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for new_name in _MOVED[module.__name__.removeprefix("npubuild.")]:
            members = vars(importlib.import_module(f"npubuild.{new_name}"))
            vars(module).update({name: value for name, value in members.items() if not name.startswith("__")})


def install() -> None:
    sys.meta_path.append(_Importer())


def add_retired_names(api: ModuleType) -> None:
    """Each is loaded when a script asks for it."""
    modules = {name: module for module, names in _RETIRED_FROM_API.items() for name in names}

    def find(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module {api.__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"npubuild.{modules[name]}"), name)

    vars(api).update(__getattr__=find, __all__=[*api.__all__, *modules])
