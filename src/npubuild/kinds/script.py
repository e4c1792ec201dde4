"""Implements `script`, which runs a Python file from beside the recipe under npubuild's own Python."""

import shlex
import sys
from pathlib import Path
from typing import TypedDict

from npubuild.core import Problem, msg
from npubuild.core.document import Data
from npubuild.core.job import Job
from npubuild.kinds.base import Kind, StepView, validate_command
from npubuild.recipe.scripts import script_digest
from npubuild.recipe.template import as_list, as_text


class ScriptSpec(TypedDict):
    words: list[str]
    # The folders from which it can import.
    search: list[str]


class Script(Kind):
    runs_commands = True

    def validate(self, name: str, value: Data) -> None:
        validate_command(name, value)

    def resolve(self, view: StepView) -> ScriptSpec:
        words = [as_text(word) for word in view.render(as_list(view.step.spec))]
        recipes, script = find_script(view)
        search = [script.parent, recipes]
        view.add_to_key("script", script_digest(script, search, view.workspace.state / "scripts.json"))
        return ScriptSpec(words=[str(script), *words[1:]], search=[str(folder) for folder in search])

    def check_early(self, view: StepView) -> None:
        find_script(view)

    def describe(self, spec: ScriptSpec) -> str:
        return shlex.join(spec["words"])

    def perform(self, job: Job) -> None:
        import runpy

        spec: ScriptSpec = job.spec
        sys.argv = spec["words"]
        sys.path = [spec["search"][0], *sys.path, *spec["search"][1:]]
        runpy.run_path(sys.argv[0], run_name="__main__")


def find_script(view: StepView) -> tuple[Path, Path]:
    """Return the folder of recipes that has the step's script, and the script."""
    name = as_text(view.render(as_list(view.step.spec)[0], keyed=False))
    for folder in (view.recipe_folder, view.workspace.bundled / "recipes"):
        if (folder / name).is_file():
            return folder, folder / name
    fix = msg("Give its path from the recipe's folder.")
    raise Problem(msg("there is no script {0}", view.recipe_folder / name), where=view.step.where, fix=fix)


KIND = Script()
