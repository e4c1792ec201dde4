"""Puts a call together with the files around it: settings, recipes, the lock and the box."""

import os
from collections.abc import Callable, Mapping
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from npubuild import document, store
from npubuild.cli.call import Call
from npubuild.cli.commands import COMMANDS, DEFAULT_TASK
from npubuild.diagnose.matrix import Matrix, Release
from npubuild.engine.assess import Assessor
from npubuild.engine.pins import LockFile
from npubuild.errors import Problem, unknown
from npubuild.files import fingerprint
from npubuild.host.box import Box
from npubuild.host.cann import find_canns
from npubuild.plan.graph import Plan
from npubuild.plan.scope import Context, given_names
from npubuild.plan.workspace import Workspace
from npubuild.recipe.load import load_recipes
from npubuild.recipe.settings import CORE, Layer, Settings, declared_by, reject_unknown
from npubuild.redact import learn_secrets

if TYPE_CHECKING:
    from npubuild.diagnose.checks import Situation
    from npubuild.diagnose.rules import Rule

ARGUMENT, REMEMBERED, FROM_LOCK = "argument", "remembered", "npubuild.lock"
_RESERVED = (*COMMANDS, "info", "ignore", "settings", "given", "host", "release")


def bundled_folder() -> Path:
    """The folder with recipes/ and patches/: a checkout that we are in or run from, else the wheel's copy."""
    package = Path(__file__).parents[1]
    if Path("dodo.py").exists() and Path("recipes", f"{DEFAULT_TASK}.yaml").exists():
        return Path.cwd()
    return package / "bundled" if (package / "bundled").is_dir() else package.parents[1]


def _file_layer(folder: Path) -> Layer:
    path = folder / "npubuild.yaml"
    return Layer(path.name, document.fields(document.load(path), path.name) if path.exists() else {}, folder)


class Project:
    def __init__(self, call: Call, assumed: Mapping[str, Any] | None = None) -> None:
        """`assumed` stands in for facts of this box, to plan for another."""
        self.call, self._assumed = call, assumed or {}
        here = Path.cwd()
        variables = {
            name.removeprefix("NPUBUILD_").lower(): document.located(value, f"the variable {name}")
            for name, value in os.environ.items()
            if name.startswith("NPUBUILD_") and not call.isolated
        }
        typed = [Layer(ARGUMENT, call.settings, here), Layer("environment", variables, here)]
        root = Path(Settings(CORE[:1], [*typed, _file_layer(here)])["workspace"] or here).resolve()
        self._memory_file = root / "work" / ".npubuild" / "settings.json"
        self._memory = store.load(self._memory_file)
        kept = {name: value for name, value in self._memory.get(REMEMBERED, {}).items() if name not in call.settings}
        files = [_file_layer(folder) for folder in dict.fromkeys([root] if call.isolated else [root, here])]
        layers = [*typed, Layer(REMEMBERED, Workspace(root, root / "cache", root).local(kept), root), *files]
        core = Settings(CORE, layers)
        self.workspace = Workspace(root, Path(core["cache"] or root / "cache").resolve(), bundled_folder())
        self.recipe_folders = [self.workspace.bundled / "recipes", *map(Path, filter(None, [core["recipes"]]))]
        for name in ("recipes", "host_root"):
            if core[name] and not os.path.isdir(core[name]):
                raise Problem(f"{name}={core[name]} is not a folder", fix=f"Correct it, or reset it with {name}=")
        self._recipes = load_recipes(self.recipe_folders)
        for name in (name for name in self._recipes if name in _RESERVED):
            raise Problem(
                f"a recipe cannot be named '{name}'", where=document.where(name), fix="npubuild uses that name."
            )
        self._declared = declared_by(self._recipes.values())
        for layer in (*typed, *files):
            reject_unknown(layer, [setting.name for setting in self._declared])
        self._layers = layers
        self.read_lock()

    def read_lock(self) -> None:
        """Builds all that depends on the lock."""
        without_lock = Settings(self._declared, self._layers)
        self.lock = LockFile(self.workspace.lock_file, frozen=without_lock["locked"])
        self._adopted = self._settings_of_lock(without_lock)
        adopted = Layer(FROM_LOCK, self.workspace.local(self._adopted), self.workspace.root)
        self.settings = Settings(self._declared, [*self._layers, adopted])
        learn_secrets({name: value for name, value in self.settings.values.items() if isinstance(value, str)})
        learn_secrets(self.settings["env"])
        for recipe in {name.rpartition(":")[0] for name in self.settings["env"]} - {"", *self._recipes}:
            raise unknown("recipe in env=:", recipe, self._recipes)
        self.box = Box(Path(self.settings["host_root"]), self._preferred_cann())
        self.matrix = Matrix(self.data_file("matrix.yaml"))
        self.release: Callable[[], Release] = cache(self._release)
        self.facts: dict[str, Callable[[], Any]] = {
            name: cache(fact) for name, fact in (self.box.facts() | self.matrix.facts(self.release)).items()
        }
        self.facts |= {name: partial(self._assumed.get, name) for name in self._assumed}
        self.plan = Plan(self._recipes, given_names(self.settings.declared, self.facts))

    def _settings_of_lock(self, others: Settings) -> dict[str, Any]:
        """A lock from elsewhere brings its settings. This workspace's own does not, or none could be taken back."""
        if self._memory.get("lock") == fingerprint(self.workspace.lock_file):
            offered = self._memory.get(FROM_LOCK, {})
        else:
            deciding = {name for name, setting in others.declared.items() if setting.decides == "result"}
            defaults = Settings(self._declared, [])
            offered = {n: v for n, v in self.lock.settings.items() if n in deciding and v != defaults.storable(n)}
        return {name: value for name, value in offered.items() if name not in {*others.origins, *self.call.settings}}

    def accept(self) -> None:
        """The call has passed every check, so its arguments are worth keeping."""
        self.lock.on_save = self._remember
        self.lock.save()
        if secret := [name for name in self._remember() if "***" in self.settings.shown(name)]:
            print(f"note: credentials are not remembered; give {', '.join(secret)} each time, or in npubuild.yaml")

    def _remember(self) -> list[str]:
        settings = self.settings
        names = [
            n
            for n, origin in settings.origins.items()
            if origin in (ARGUMENT, REMEMBERED) and settings.declared[n].remember
        ]
        root = self.workspace.root
        portable = Workspace(root, root / "cache", root).portable
        hidden = {n: v for n, v in self._memory.get(REMEMBERED, {}).items() if n not in self.call.settings}
        kept = hidden | {name: portable(settings.storable(name)) for name in names}
        memory = {REMEMBERED: kept, FROM_LOCK: self._adopted, "lock": fingerprint(self.workspace.lock_file)}
        if memory != self._memory:
            store.save(self._memory_file, memory)
            self._memory = memory
        return names

    def deciding_settings(self) -> dict[str, Any]:
        names = [name for name, setting in self.settings.declared.items() if setting.decides == "result"]
        return {name: self.workspace.portable(self.settings.storable(name)) for name in names}

    def _preferred_cann(self) -> str:
        installed = Path(self.settings.values.get("cann_prefix") or self.workspace.root / "Ascend")
        return self.settings.values.get("cann") or (str(installed) if find_canns(Path("/"), str(installed)) else "")

    def _release(self) -> Release:
        asked = self.matrix.find(self.settings["branch"], self.settings.default("branch"))
        if self.settings.values.get("wheel") == "published":
            return self.matrix.published_for(self.box.cann.version if self.box.cann else "", asked.torch)
        return asked

    def data_file(self, name: str) -> Path:
        return next(path for folder in reversed(self.recipe_folders) if (path := folder / "data" / name).exists())

    def assessor(self) -> Assessor:
        return Assessor(Context(self.plan, self.settings, self.facts, self.workspace), self.lock)

    def targets(self) -> list[str]:
        for name in self.call.names:
            if name not in self.plan.steps and name not in self.plan.recipes:
                raise unknown("task or command", name, [*self.plan.recipes, *self.plan.steps, *COMMANDS])
        return self.call.names or [DEFAULT_TASK]

    @cached_property
    def rules(self) -> "list[Rule]":
        from npubuild.diagnose.rules import load_rules

        return load_rules(folder / "rules" for folder in self.recipe_folders)

    def situation(self) -> "Situation":
        from npubuild.diagnose.checks import Situation

        return Situation(self.box, self.settings, self.workspace, self.matrix, self.release)
