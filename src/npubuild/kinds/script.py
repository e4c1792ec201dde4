"""`script`: a Python file from beside the recipe, with its arguments. It runs under npubuild's own Python."""

import shlex
import sys
from pathlib import Path
from typing import TypedDict

from npubuild import document
from npubuild.document import Data
from npubuild.errors import Problem
from npubuild.job import Job
from npubuild.kinds.base import Kind, StepView, validate_command
from npubuild.recipe.scripts import first_release_digest, script_digest
from npubuild.recipe.template import as_list, as_text

# Where the first release kept the bundled scripts. Recipes may still name them so.
_FIRST_FOLDER = "scripts"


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
        recipes, script = _find_script(view)
        search = [script.parent, recipes]
        view.add_to_key("script", script_digest(script, search, view.workspace.state / "scripts.json"))
        return Spec(words=[str(script), *words[1:]], search=[str(folder) for folder in search])

    def as_first_released(self, view: StepView) -> tuple[Data, dict[str, str]]:
        recipes, script = _find_script(view)
        if recipes != view.workspace.bundled / "recipes":
            return view.step.spec, {"script": first_release_digest(script)}
        digests = document.load(recipes / "data/first_release.yaml")
        words = [f"{_FIRST_FOLDER}/{script.name}", *as_list(view.step.spec)[1:]]
        return words, {"script": digests.get(script.name, "")}

    def check_early(self, view: StepView) -> None:
        _find_script(view)

    def describe(self, spec: Spec) -> str:
        return shlex.join(spec["words"])

    def perform(self, job: Job) -> None:
        import runpy

        from npubuild import moved_modules

        spec: Spec = job.spec
        moved_modules.install()
        sys.argv = spec["words"]
        sys.path = [spec["search"][0], *sys.path, *spec["search"][1:]]
        runpy.run_path(sys.argv[0], run_name="__main__")


def _find_script(view: StepView) -> tuple[Path, Path]:
    """The folder of recipes that has it, and the script."""
    name = as_text(view.render(as_list(view.step.spec)[0], keyed=False))
    bundled = view.workspace.bundled / "recipes"
    for folder in (view.recipe_folder, bundled):
        if (folder / name).is_file():
            return folder, folder / name
    if Path(name).parent.name == _FIRST_FOLDER and (moved := next(bundled.glob(f"*/{Path(name).name}"), None)):
        return bundled, moved
    fix = "Give its path from the recipe's folder."
    raise Problem(f"there is no script {view.recipe_folder / name}", where=view.step.where, fix=fix)


KIND = Script()
