"""Evaluates one step: what exactly it would do, and the inputs of its key."""

import os
from pathlib import Path
from typing import NamedTuple

from npubuild.core.document import Data
from npubuild.core.files import digest_of, sha256_of
from npubuild.kinds import kind_named
from npubuild.plan import environment
from npubuild.plan.graph import Node
from npubuild.plan.scope import Scope
from npubuild.recipe.model import Step, TreeRules
from npubuild.recipe.template import as_list, as_text


class Resolved(NamedTuple):
    # What the step's kind made of its value.
    spec: Data
    env: dict[str, str]
    cwd: Path
    folder: Path | None = None
    tree: TreeRules | None = None
    activate: tuple[str, ...] = ()


class StepInScope:
    """Combines a step with the values of this run. Kinds see it as their `StepView`."""

    def __init__(self, scope: Scope, step: Step) -> None:
        self._scope = scope
        self.step, self.kind = step, kind_named(step.kind)
        self.workspace, self.settings = scope.context.workspace, scope.context.settings
        self.recipe = scope.context.plan.recipes[step.recipe]

    @property
    def recipe_folder(self) -> Path:
        return self.recipe.path.parent

    @property
    def work(self) -> Path:
        return self.workspace.work / self.step.recipe

    @property
    def build_folder(self) -> Path | None:
        return self.path(self.step.folder) if self.step.folder else None

    @property
    def cwd(self) -> Path:
        if self.step.dir:
            return self.path(self.step.dir)
        return self.build_folder or self.work

    @property
    def tree(self) -> TreeRules | None:
        if not self.step.tree:
            return None
        rules: TreeRules = self.render(self.step.tree)
        rules["path"] = str(self.path(self.step.tree["path"]))
        return rules

    def path(self, template: str) -> Path:
        """Render a path. A relative one starts in the recipe's work folder."""
        return self.work / as_text(self.render(template))

    def render(self, template: Data, keyed: bool = True) -> Data:
        return self._scope.render(self.step.recipe, template, keyed)

    def lookup(self, name: str) -> Data:
        return self._scope.lookup(self.step.recipe)(name)

    def add_to_key(self, name: str, value: Data) -> None:
        self._scope.add_to_key(name, value)

    def definition(self, spec: Data) -> str:
        """Hash the step's own text, without its name, its doc and its place in the order."""
        step, kind = self.step, self.kind
        recipe_env = self.recipe.env if kind.runs_commands else {}
        places = [step.dir, step.folder, step.outputs]
        return digest_of([step.kind, kind.definition(spec), recipe_env, step.env, *places, step.publishes])


def resolve(scope: Scope, node: Node) -> Resolved:
    """Fill in a step's templates, and leave its own inputs in `scope.inputs`."""
    view = StepInScope(scope, node.step)
    scope.add_to_key("definition", view.definition(node.step.spec))
    for template in node.step.inputs:
        for name in filter(None, as_list(view.render(template))):
            path = view.work / name
            key = f"file.{path.name}"
            scope.add_to_key(key, digest_of([scope.inputs.get(key), _content(path)]))
    view.render(node.step.depends_on)  # rendering puts each value into the key
    env = environment.declared(scope, node, keyed=view.kind.runs_commands)
    activate = tuple(str(view.work / name) for name in view.render(node.step.activate) if name)
    if activate:
        scope.add_to_key("activate", list(activate))
    return Resolved(view.kind.resolve(view), env, view.cwd, view.build_folder, view.tree, activate)


def _content(path: Path) -> str:
    if not path.is_dir():
        return sha256_of(path) if path.is_file() else "absent"
    hashes = {}
    for parent, _, names in os.walk(path, followlinks=True):
        for file in (Path(parent, name) for name in names):
            if file.is_file() and not {".git", "__pycache__"} & set(file.parts):
                hashes[str(file.relative_to(path))] = sha256_of(file)
    return digest_of(hashes)
