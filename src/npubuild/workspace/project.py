"""Finds a workspace and opens it: its settings, recipes, lock and machine, and the plan that follows from them."""

import os
import shlex
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from npubuild.ascend.facts import Ascend
from npubuild.cache.access import is_read_only, why_unusable
from npubuild.core import Problem, document, msg, unknown, yaml_cache
from npubuild.core.document import Data
from npubuild.core.files import ignore_in_git
from npubuild.core.layout import Workspace
from npubuild.core.messages import Reader
from npubuild.core.redact import learn_secrets, learn_variables
from npubuild.engine.assess import Assessor
from npubuild.engine.lock_file import LockFile
from npubuild.engine.workspace_lock import workspace_lock
from npubuild.host.machine import Facts, Machine
from npubuild.kinds import all_kinds
from npubuild.migrations import CHANGED_DEFAULTS
from npubuild.migrations.first_release_keys import FirstReleaseKeys
from npubuild.migrations.workspaces import migrate_workspace, upgrade_checkouts
from npubuild.plan.graph import Plan
from npubuild.plan.scope import Context, given_names
from npubuild.recipe.load import load_recipes, with_translatable_texts
from npubuild.recipe.settings import CORE, Layer, Settings, declared_by, reject_unknown
from npubuild.recipe.template import as_list
from npubuild.report.text import say
from npubuild.workspace.finding import SETTINGS_FILE, checkout_around, is_meant_as_workspace, workspace_around
from npubuild.workspace.layers import Request, file_layer, typed_layers, with_programs_found, workspace_root
from npubuild.workspace.remembered import FROM_LOCK, SettingsMemory, names_to_remember

_TEMPLATE_NAMES = ("settings", "given", "host", "release")


class Project:
    def __init__(self, request: Request) -> None:
        self.request = request
        # All that this command has warned of.
        self.warnings: list[str] = []
        here = Path.cwd()
        typed = typed_layers(request)
        home = workspace_around(here)
        root = workspace_root(request)
        files = [file_layer(root)]
        # The settings of a workspace around this folder are not meant for another one that has been named.
        if here != root and not request.isolated:
            files.append(file_layer(here))
        self.memory = SettingsMemory(root, request.arguments)
        self._layers = [*map(with_programs_found, [*typed, self.memory.remembered()]), *files]

        core = Settings(CORE, self._layers)
        for name in ("recipes", "host_root"):
            if core[name] and not os.path.isdir(core[name]):
                fix = msg("Correct it, or reset it with {0}=", name)
                raise Problem(msg("{0}={1} is not a folder", name, core[name]), fix=fix)
        bundled = _bundled_folder(home if home == root else here)
        cache_folder = Path(core["cache"] or root / "cache").resolve()
        self.workspace = Workspace(root, cache_folder, bundled)
        # A read-only cache lends its entries to one inside the workspace, which takes all that is new.
        self._cache_fault = why_unusable(cache_folder)
        self.read_only_cache = cache_folder if not self._cache_fault and is_read_only(cache_folder) else None
        if self.read_only_cache or self._cache_fault:
            self.workspace = Workspace(root, self.workspace.state / "cache", bundled)
        self.machine = Machine(Path(core["host_root"]))
        self.recipe_folders = [bundled / "recipes"]
        if core["recipes"]:
            self.recipe_folders.append(Path(core["recipes"]))

        self._recipes = load_recipes(self.recipe_folders, all_kinds(), self.read_yaml)
        for recipe in list(self._recipes.values()):
            if recipe.path.parent == self.recipe_folders[0]:
                self._recipes[recipe.name] = with_translatable_texts(recipe)
        _refuse_reserved(self._recipes, [*request.commands, *_TEMPLATE_NAMES])
        self._declared = declared_by(self._recipes.values())
        for layer in (*typed, *files):
            reject_unknown(layer, [setting.name for setting in self._declared])
        self._new_folders: list[Path] = []
        self.read_lock_and_plan()
        migrate_workspace(self.assessor())

    def read_lock_and_plan(self) -> None:
        """Read the lock, and the settings and the plan that depend on it. Call this again after replacing the lock."""
        without_lock = Settings(self._declared, self._layers)
        arch = str(self.request.assumed_facts.get("host.arch", self.machine.arch))
        self.lock = LockFile(self.workspace.lock_file, without_lock["locked"], self.workspace.state, arch)
        binding = CHANGED_DEFAULTS if self.lock.frozen or without_lock["bundle"] else ()
        given_there = [*Ascend.settings_given_for(self.lock.pins), *self.lock.named]
        from_lock = self.workspace.local(
            self.memory.settings_of_lock(self.lock.settings, without_lock, given_there, binding)
        )
        layers = [*self._layers, Layer(FROM_LOCK, from_lock, self.workspace.root)]
        self._use_layers(layers)
        self.plan = Plan(self._recipes, given_names(self.settings.declared, self.machine.facts() | self.ascend.facts()))
        inferred = self.ascend.inferred_settings(self.lock.settings, self.request.arguments.keys())
        self._named: list[str] = []
        if not self._is_a_plain_build():
            inferred |= self.ascend.defaults_for_hand_over()
            self._named = self.ascend.debugging_defaults_named()
        if inferred:
            self._use_layers([*layers, Layer(msg("inferred"), inferred, self.workspace.root)])
        _check_env_setting(self.settings, self._recipes)
        self.facts: Facts = {name: cache(fact) for name, fact in (self.machine.facts() | self.ascend.facts()).items()}
        self.facts |= {name: partial(self.request.assumed_facts.get, name) for name in self.request.assumed_facts}

    def _is_a_plain_build(self) -> bool:
        tasks = [name for name in self.request.tasks if name in self.plan.steps or name in self.plan.recipes]
        recipes = {step.recipe for step in self.plan.steps_for(tasks)}
        return not self.request.is_one_of_a_list and not self.ascend.is_for_hand_over(recipes)

    def adopt_settings_into_lock(self) -> list[str]:
        """Give the lock the settings that decide the result. Return those that have changed."""
        defaults = self.settings.deciding_defaults()
        return self.lock.adopt_settings(self.workspace.portable(self.settings.deciding()), defaults, self._named)

    def assessor(self, run_anyway: Iterable[str] = ()) -> Assessor:
        context = Context(self.plan, self.settings, self.facts, self.workspace, self.recipe_folders)
        return Assessor(context, self.lock, run_anyway, FirstReleaseKeys)

    @contextmanager
    def lock_workspace(self, purpose: str = "") -> Iterator[int]:
        """Lock the workspace for a command that changes it. Yield the descriptor of `workspace_lock`."""
        self.refuse_to_start_in_a_checkout()
        # A folder that exists already stays as it is, since it may hold a person's files too.
        self._new_folders = [folder for folder in self.workspace.top_folders if not os.path.lexists(folder)]
        if self.workspace.work in self._new_folders:
            ignore_in_git(self.workspace.work)
        with workspace_lock(self.workspace, purpose) as descriptor:
            for news in upgrade_checkouts(self.assessor()):
                say(msg("upgrade: {0}", news))
            yield descriptor

    def refuse_to_start_in_a_checkout(self) -> None:
        root = self.workspace.root
        if "workspace" in self.settings.origins or is_meant_as_workspace(root):
            return
        if checkout := checkout_around(root):
            folder, setting = checkout
            what = msg("this is a checkout, and no workspace that builds it was found")
            fix = msg("Name one outside it, new or old: workspace=DIR {0}={1}", setting, shlex.quote(str(folder)))
            raise Problem(what, where=folder, fix=fix)

    def warn(self, text: str) -> None:
        self.warnings.append(text)
        say(msg("warning: {0}", text), stream=sys.stderr)

    def warn_of_an_unusable_cache(self) -> None:
        if self._cache_fault:
            self.warn(msg("{0}. Until then, this workspace has a cache of its own", self._cache_fault))

    def targets(self, names: list[str]) -> list[str]:
        """Return the tasks and steps that were named, or else the default task."""
        for name in names:
            if name not in self.plan.steps and name not in self.plan.recipes:
                known = [*self.plan.recipes, *self.plan.steps, *self.request.commands]
                fix = msg("`{program} help` lists the commands, and `{program} list` the tasks.")
                raise unknown(msg("task or command"), name, known, fix_if_many=fix)
        return names or [self.ascend.default_task]

    def accept(self) -> None:
        """Remember the call's arguments, now that it has passed every check."""
        while self._new_folders:
            ignore_in_git(self._new_folders.pop())
        settings = self.settings
        self.lock.on_save = lambda: self.memory.save(settings)
        self.lock.save()
        self.memory.save(settings)
        if unstored := [each for name in names_to_remember(settings) for each in settings.unstored(name)]:
            note = msg(
                "note: credentials are not remembered; give {0} each time, or in {1}",
                ", ".join(unstored),
                SETTINGS_FILE,
            )
            say(note)
        if settings.unstored("env"):
            say(
                msg("note: a value that may be secret is not in the lock. If it is no secret, name it in harmless_env=")
            )

    def _use_layers(self, layers: list[Layer]) -> None:
        self.settings = Settings(self._declared, layers)
        self._learn_what_is_secret()
        if self.settings["language"]:
            Reader.language = self.settings["language"]
        self.ascend = Ascend(self.machine, self.settings, self.workspace, self._data_file)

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

    def read_yaml(self, path: Path) -> Data:
        bundled = self.recipe_folders[0]
        is_bundled = path.parent in (bundled, bundled / "rules")  # a user's own may hold a credential
        return yaml_cache.load(path, self.workspace.state if is_bundled else None)

    def _data_file(self, name: str) -> Path:
        """Find the user's own data file, or else the bundled one."""
        return next(filter(Path.exists, (folder / "data" / name for folder in reversed(self.recipe_folders))))


def _bundled_folder(here: Path) -> Path:
    """Find recipes/ and patches/: in a checkout that we are in or run from, or else in the installed wheel."""
    package = Path(__file__).parents[1]
    if (here / "dodo.py").exists() and (here / "recipes" / f"{Ascend.default_task}.yaml").exists():
        return here
    if (package / "bundled").is_dir():
        return package / "bundled"
    return package.parents[1]


def _refuse_reserved(recipes: Iterable[str], reserved: Collection[str]) -> None:
    for name in recipes:
        if name in reserved:
            fix = msg("Choose another name: npubuild uses that one.")
            raise Problem(msg("a recipe cannot be named '{0}'", name), where=document.where(name), fix=fix)


def _check_env_setting(settings: Settings, recipes: Collection[str]) -> None:
    for name in settings["env"]:
        recipe = name.rpartition(":")[0]
        if recipe and recipe not in recipes:
            raise unknown(msg("recipe in env=:"), recipe, recipes)
