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
    "compile.stale": ("compat.dependency_files",),
    "diagnose.matrix": ("ascend.matrix", "compat.first_release_names"),
    "host.cann": ("ascend.cann",),
    "host.npus": ("ascend.npus",),
    "sources": (),
    "sources.repository": ("trees.repository",),
    "sources.tree": ("trees.in_place_builds", "compat.first_release_names"),
}

# What `npubuild.api` once offered to every script, and where each is now.
_RETIRED_FROM_API = {
    "CMakeBuild": "compat.cmake_build.CMakeBuild",
    "File": "core.contents.File",
    "Launcher": "compile.launcher.Launcher",
    "Matrix": "compat.first_release_names.Matrix",
    "SUPPORTED": "ascend.matrix.SUPPORTED",
    "StageCache": "cache.stage_results.StageCache",
    "changed_outside": "compat.dependency_files.changed_outside",
    "choose_python": "host.pythons.choose",
    "differing": "core.contents.differing",
    "family_of": "ascend.npus.family_of",
    "find_canns": "ascend.cann.find_canns",
    "find_pythons": "host.pythons.find_pythons",
    "objects_of": "compat.dependency_files.objects_of",
    "objects_that_read": "compat.dependency_files.objects_that_read",
    "probe_python": "host.pythons.probe",
    "read_file": "core.contents.read_file",
    "remote_name": "compile.launcher.remote_name",
    "write_editor_database": "compile.database.write_editor_database",
    "write_file": "core.contents.write_file",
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

    def find(name: str) -> object:
        if name not in _RETIRED_FROM_API:
            raise AttributeError(f"module {api.__name__!r} has no attribute {name!r}")
        module, _, member = _RETIRED_FROM_API[name].rpartition(".")
        return getattr(importlib.import_module(f"npubuild.{module}"), member)

    vars(api).update(__getattr__=find, __all__=[*api.__all__, *_RETIRED_FROM_API])
