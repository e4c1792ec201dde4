"""Defines what npubuild asks of a step kind. A kind must have `perform`, and all else has a default.

A kind that fetches or patches starts from base_fetching.py or base_patching.py.
"""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol

from npubuild.core import Problem, document, msg
from npubuild.core.document import Data
from npubuild.core.job import Job
from npubuild.core.layout import Workspace
from npubuild.recipe.model import Step
from npubuild.recipe.settings import Settings
from npubuild.recipe.template import as_list
from npubuild.trees.ownership import UsersFiles


class StepView(Protocol):
    """Shows a kind one step, with the values of this run. Reading a value that is not known yet raises `Pending`."""

    @property
    def step(self) -> Step: ...
    @property
    def workspace(self) -> Workspace: ...
    @property
    def settings(self) -> Settings: ...
    @property
    def recipe_folder(self) -> Path: ...
    @property
    def cwd(self) -> Path: ...

    def render(self, template: Data, keyed: bool = True) -> Data:
        """Fill in a template. If `keyed`, the values that it reads become part of the step's key."""

    def lookup(self, name: str) -> Data: ...

    def add_to_key(self, name: str, value: Data) -> None: ...


class Kind:
    # The schema, for a kind whose value is a mapping: the keys that take text, a list, or a mapping.
    texts: tuple[str, ...] = ()
    lists: tuple[str, ...] = ()
    mappings: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    patterns: Mapping[str, str] = {}
    # Keys that say where to get a thing, not what it is. They are not in the step's key.
    unkeyed: tuple[str, ...] = ()
    # The names of the values that `perform` gives to `step.publish`.
    publishes: tuple[str, ...] = ()
    # Whether it only fetches for the other steps of an artifact, and so may publish values there.
    fits_in_artifact = False
    # Whether it runs the recipe's own commands. Then the environment is in its key, and it may write anywhere.
    runs_commands = False
    # Whether `clean` of a step that names no folder or output deletes all that the recipe's commands have made.
    cleans_whole_recipe = False
    # Whether `users_files` can tell every file of a person's in the folder that it fills.
    lists_its_files = False
    # Whether it runs again when the workspace has moved.
    depends_on_location = False
    # How long its processes get to end after a request to stop.
    seconds_to_stop = 2

    def validate(self, name: str, value: Data) -> None:
        """Refuse a malformed value when the recipe is loaded."""
        fields = document.fields(value, f"'{name}'", self.texts + self.lists + self.mappings, self.required)
        for key, item in fields.items():
            if key in self.texts:
                self._validate_text(key, document.text(item, f"'{key}'"))
            elif key in self.lists:
                document.items(item, f"'{key}'")
            else:
                document.fields(item, f"'{key}'")

    def _validate_text(self, key: str, text: str) -> None:
        pattern = self.patterns.get(key)
        if pattern and "{{" not in text and not re.fullmatch(pattern, text):
            fix = msg("It must match {0}.", pattern)
            raise Problem(msg("'{0}' is not a {1}", text, key), where=document.where(text), fix=fix)

    def definition(self, value: Data) -> Data:
        """Return the part of the step's own text that is in its key."""
        if not isinstance(value, dict):
            return value
        return {key: item for key, item in value.items() if key not in self.unkeyed}

    def resolve(self, view: StepView) -> Data:
        """Return the value that `perform` gets as `job.spec`."""
        spec = {key: view.render(raw, key not in self.unkeyed) for key, raw in view.step.spec.items()}
        for key in self.lists:
            spec[key] = [item for item in as_list(spec.get(key)) if item]
        return spec

    def perform(self, job: Job) -> int | None:
        """Do the step's work, in its own process, whose output is the log. Return the exit status or None."""
        raise NotImplementedError

    def describe(self, spec: Data) -> str:
        """Return the line for the head of the log. If it is empty, the spec is shown as JSON."""
        return ""

    def check_early(self, view: StepView) -> None:
        """Refuse, before any step has started, what is sure to fail later."""

    # Most kinds need nothing below this line. It is for those that read, patch or fetch sources.

    def machine_facts(self, published: Mapping[str, Data]) -> Mapping[str, Mapping[str, str]]:
        """Return the facts about this machine that the lock is to record."""
        return {}

    def folder(self, view: StepView) -> Path | None:
        """Return the folder that the step fills, which `clean` deletes."""
        return None

    def users_files(self, folder: Path, state: Path, is_made: Callable[[str], bool]) -> UsersFiles:
        """Find the person's files in the step's folder. `is_made` recognises those that other steps wrote there."""
        return UsersFiles()


def validate_words(name: str, value: Data) -> list[Data]:
    """Check that a kind's value is a list, and return its items."""
    if not value:
        fix = msg("Say what the step does, or remove it.")
        raise Problem(msg("'{0}' is empty", name), where=document.where(value), fix=fix)
    return document.items(value, f"'{name}'")


def validate_command(name: str, value: Data) -> None:
    for item in validate_words(name, value):
        if isinstance(item, dict):
            document.fields(item, msg("a conditional item"), ("when", "then"), ("when", "then"))


def path_in(view: StepView, key: str) -> Path:
    """Return one of the step's keys as a path. A relative one starts in the step's current folder."""
    return view.cwd / str(view.render(view.step.spec[key]))
