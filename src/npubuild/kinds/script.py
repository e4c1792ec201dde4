"""`script`: a Python file from beside the recipe, with its arguments. It runs under npubuild's own Python."""

import shlex
import sys
from pathlib import Path
from typing import TypedDict

from npubuild.compat import scripts
from npubuild.core import Problem, msg
from npubuild.core.document import Data
from npubuild.core.job import Job
from npubuild.kinds.base import Kind, StepView, validate_command
from npubuild.recipe.scripts import script_digest
from npubuild.recipe.template import as_list, as_text


class Spec(TypedDict):
    words: list[str]
    # The folders from which it can import.
    search: list[str]


class Script(Kind):
    runs_commands = True

    def validate(self, name: str, value: Data) -> None:
        validate_command(name, value)

    def resolve(self, view: StepView) -> Spec:
        words = [as_text(word) for word in view.render(as_list(view.step.spec))]
        recipes, script = find_script(view)
        if recipes == view.workspace.bundled / "recipes":
            words = scripts.without_retired_options(words)
        search = [script.parent, recipes]
        view.add_to_key("script", script_digest(script, search, view.workspace.state / "scripts.json"))
        return Spec(words=[str(script), *words[1:]], search=[str(folder) for folder in search])

    def check_early(self, view: StepView) -> None:
        find_script(view)

    def describe(self, spec: Spec) -> str:
        return shlex.join(spec["words"])

    def perform(self, job: Job) -> None:
        import runpy

        spec: Spec = job.spec
        sys.argv = spec["words"]
        sys.path = [spec["search"][0], *sys.path, *spec["search"][1:]]
        runpy.run_path(sys.argv[0], run_name="__main__")


def find_script(view: StepView) -> tuple[Path, Path]:
    """The folder of recipes that has it, and the script."""
    name = as_text(view.render(as_list(view.step.spec)[0], keyed=False))
    bundled = view.workspace.bundled / "recipes"
    for folder in (view.recipe_folder, bundled):
        if (folder / name).is_file():
            return folder, folder / name
    if moved := scripts.moved_script(name, bundled):
        return bundled, moved
    fix = msg("Give its path from the recipe's folder.")
    raise Problem(msg("there is no script {0}", view.recipe_folder / name), where=view.step.where, fix=fix)


KIND = Script()
