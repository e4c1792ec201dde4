"""Opens a workspace: its settings, recipes, lock and machine, and the plan that follows from them."""

import os
from collections.abc import Collection, Iterable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from npubuild import document, yaml_memory
from npubuild.cache_folder import is_read_only
from npubuild.diagnose.domain import Domain
from npubuild.document import Data
from npubuild.engine.assess import Assessor
from npubuild.engine.lock_file import LockFile
from npubuild.errors import Problem, unknown
from npubuild.host.machine import Facts, Machine
from npubuild.kinds import all_kinds
from npubuild.plan.graph import Plan
from npubuild.plan.scope import Context, given_names
from npubuild.recipe.load import load_recipes
from npubuild.recipe.model import Setting
from npubuild.recipe.settings import CORE, LANGUAGE, Layer, Settings, declared_by, reject_unknown
from npubuild.recipe.template import as_list
from npubuild.redact import learn_secrets, learn_variables, may_hold_credentials
from npubuild.session.holding import Say
from npubuild.session.location import SETTINGS_FILE, workspace_around
from npubuild.session.memory import ARGUMENT, FROM_LOCK, SettingsMemory, names_to_remember
from npubuild.wording import use_language
from npubuild.workspace import Workspace

_TEMPLATE_NAMES = ("settings", "given", "host", "release")


class Request(NamedTuple):
    """What a project is opened with."""

    domain: type[Domain]
    # The name=value arguments.
    arguments: Mapping[str, Data]
    # Names that no recipe may take.
    commands: Collection[str] = ()
    # For a workspace that npubuild sets up itself: the user's variables and npubuild.yaml are not meant for it.
    isolated: bool = False
    # These stand in for facts of this machine, to plan for another.
    assumed_facts: Mapping[str, object] = {}


class Project:
    def __init__(self, request: Request) -> None:
        self.request = request
        here = Path.cwd()
        typed = _typed_layers(request)
        home = workspace_around(here)
        root = workspace_root(request)
        files = [_file_layer(root)]
        # The settings of a workspace around this folder are not meant for another one that has been named.
        if here != root and not request.isolated:
            files.append(_file_layer(here))
        self.memory = SettingsMemory(root, request.arguments)
        self._layers = [*typed, self.memory.remembered(), *files]

        core = Settings([setting for setting in CORE if setting is not LANGUAGE], self._layers)
        for name in ("recipes", "host_root"):
            if core[name] and not os.path.isdir(core[name]):
                raise Problem(f"{name}={core[name]} is not a folder", fix=f"Correct it, or reset it with {name}=")
        bundled = _bundled_folder(home if home == root else here, request.domain.default_task)
        cache_folder = Path(core["cache"] or root / "cache").resolve()
        self.workspace = Workspace(root, cache_folder, bundled)
        # A read-only cache lends its entries to one inside the workspace, which takes all that is new.
        self.read_only_cache = cache_folder if is_read_only(cache_folder) else None
        if self.read_only_cache:
            self.workspace = Workspace(root, self.workspace.state / "cache", bundled)
        self.machine = Machine(Path(core["host_root"]))
        self.recipe_folders = [bundled / "recipes"]
        if core["recipes"]:
            self.recipe_folders.append(Path(core["recipes"]))

        self._recipes = load_recipes(self.recipe_folders, all_kinds(), self._read_recipe)
        _refuse_reserved(self._recipes, [*request.commands, *_TEMPLATE_NAMES])
        self._declared, self._taken_over = self._declare_settings()
        for layer in (*typed, *files):
            reject_unknown(layer, [setting.name for setting in self._declared])
        self.read_lock_and_plan()

    def read_lock_and_plan(self) -> None:
        """The settings, and so the plan, depend on the lock. Call it again when the lock has been replaced."""
        without_lock = Settings(self._declared, self._layers)
        self.lock = LockFile(self.workspace.lock_file, without_lock["locked"], self.workspace.state)
        from_lock = self.workspace.local(self.memory.settings_of_lock(self.lock.settings, without_lock))
        layers = [*self._layers, Layer(FROM_LOCK, from_lock, self.workspace.root)]
        self._use_layers(layers)
        if inferred := self.domain.inferred_settings(self.lock.settings, self.request.arguments.keys()):
            self._use_layers([*layers, Layer("inferred", inferred, self.workspace.root)])
        _check_env_setting(self.settings, self._recipes)
        self.facts: Facts = {name: cache(fact) for name, fact in (self.machine.facts() | self.domain.facts()).items()}
        self.facts |= {name: partial(self.request.assumed_facts.get, name) for name in self.request.assumed_facts}
        self.plan = Plan(self._recipes, given_names(self.settings.declared, self.facts))

    def assessor(self, run_anyway: Iterable[str] = ()) -> Assessor:
        context = Context(self.plan, self.settings, self.facts, self.workspace, self.recipe_folders)
        return Assessor(context, self.lock, run_anyway)

    def targets(self, names: list[str]) -> list[str]:
        """The tasks and steps that were named, or else the default task."""
        for name in names:
            if name not in self.plan.steps and name not in self.plan.recipes:
                known = [*self.plan.recipes, *self.plan.steps, *self.request.commands]
                fix = "`npubuild help` lists the commands, and `npubuild list` the tasks."
                raise unknown("task or command", name, known, fix_if_many=fix)
        return names or [self.domain.default_task]

    def accept(self, assessor: Assessor, say: Say) -> None:
        """The call has passed every check, so its arguments are worth keeping."""
        settings = self.settings
        self.lock.on_save = lambda: self.memory.save(settings)
        self.lock.save()
        self.memory.save(settings)
        assessor.save_upgraded_records()
        if unstored := [each for name in names_to_remember(settings) for each in settings.unstored(name)]:
            say(f"note: credentials are not remembered; give {', '.join(unstored)} each time, or in {SETTINGS_FILE}")
        if settings.unstored("env"):
            say("note: a value that may be secret is not in the lock. If it is no secret, name it in harmless_env=")

    def _declare_settings(self) -> tuple[list[Setting], set[str]]:
        """A recipe written for the first release keeps its settings, also where a bundled one has the name now."""
        later = []
        for recipe in self._recipes.values():
            if recipe.path.parent == self.recipe_folders[0]:
                later += [each for each in recipe.settings if each.name in self.request.domain.later_settings]
        declared = declared_by(self._recipes.values(), later)
        return declared, {setting.name for setting in later if setting not in declared}

    def _use_layers(self, layers: list[Layer]) -> None:
        self.settings = Settings(self._declared, layers, self._taken_over)
        self._learn_what_is_secret()
        if self.settings["language"] and self.settings.declared["language"] is LANGUAGE:
            use_language(self.settings["language"])
        self.domain = self.request.domain(self.machine, self.settings, self.workspace, self._data_file)

    def _learn_what_is_secret(self) -> None:
        settings = self.settings
        for name, value in settings.values.items():
            for text in as_list(value):
                learn_secrets(text if isinstance(text, dict) else {name: str(text)})
        learn_variables(settings["env"], settings["harmless_env"])
        for stored in (self.lock.settings, self.memory.remembered().raw):
            for name, value in self.workspace.local(stored).items():
                if isinstance(value, dict):
                    variables = {key: str(item) for key, item in value.items()}
                    settings.already_stored.update(variables.items())
                    if name == "env":
                        learn_variables(variables, settings["harmless_env"])
                else:
                    settings.already_stored.update((name, str(text)) for text in as_list(value))

    def _read_recipe(self, path: Path) -> Data:
        is_bundled = path.parent == self.recipe_folders[0]  # a user's own may hold a credential
        return yaml_memory.load(path, self.workspace.state if is_bundled else None)

    def _data_file(self, name: str) -> Path:
        """The user's own, or else the bundled one."""
        return next(filter(Path.exists, (folder / "data" / name for folder in reversed(self.recipe_folders))))


def workspace_root(request: Request) -> Path:
    home = workspace_around(Path.cwd())
    return Path(Settings(CORE[:1], [*_typed_layers(request), _file_layer(home)])["workspace"] or home).resolve()


def _typed_layers(request: Request) -> list[Layer]:
    arguments = Layer(ARGUMENT, request.arguments, Path.cwd())
    return [arguments] if request.isolated else [arguments, _environment_layer(Path.cwd())]


def _bundled_folder(here: Path, default_task: str) -> Path:
    """The folder with recipes/ and patches/: a checkout that we are in or run from, else the wheel's copy."""
    package = Path(__file__).parents[1]
    if (here / "dodo.py").exists() and (here / "recipes" / f"{default_task}.yaml").exists():
        return here
    if (package / "bundled").is_dir():
        return package / "bundled"
    return package.parents[1]


def _environment_layer(here: Path) -> Layer:
    variables = {
        name.removeprefix("NPUBUILD_").lower(): document.located(value, f"the variable {name}")
        for name, value in os.environ.items()
        if name.startswith("NPUBUILD_")
    }
    return Layer("environment", variables, here)


def _file_layer(folder: Path) -> Layer:
    path = folder / SETTINGS_FILE
    if not path.exists():
        return Layer(path.name, {}, folder)
    state = None if may_hold_credentials(path) else Workspace(folder, folder, folder).state
    return Layer(path.name, document.fields(yaml_memory.load(path, state), path.name), folder)


def _refuse_reserved(recipes: Iterable[str], reserved: Collection[str]) -> None:
    for name in recipes:
        if name in reserved:
            fix = "Choose another name: npubuild uses that one."
            raise Problem(f"a recipe cannot be named '{name}'", where=document.where(name), fix=fix)


def _check_env_setting(settings: Settings, recipes: Collection[str]) -> None:
    for name in settings["env"]:
        recipe = name.rpartition(":")[0]
        if recipe and recipe not in recipes:
            raise unknown("recipe in env=:", recipe, recipes)
