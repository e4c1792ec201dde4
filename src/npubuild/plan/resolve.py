"""Evaluates one step: what exactly it would do, and the inputs of its key."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from npubuild.errors import Problem
from npubuild.files import digest_of, sha256_of
from npubuild.plan import environment
from npubuild.plan.graph import Node
from npubuild.plan.scope import Scope
from npubuild.recipe import template
from npubuild.recipe.kinds import KINDS
from npubuild.recipe.model import Step
from npubuild.sources.patch_files import find_patch

_IMPORT = re.compile(rb"^(?:from|import) (\w+)", re.MULTILINE)


class Resolved(NamedTuple):
    spec: Any
    env: dict[str, str]
    cwd: Path
    folder: Path | None
    tree: dict[str, Any]


def resolve(scope: Scope, node: Node) -> Resolved:
    """Leaves the step's own inputs in `scope.inputs`."""
    step, kind = node.step, KINDS[node.step.kind]
    keyed_spec = {k: v for k, v in step.spec.items() if k not in kind.unkeyed} if kind.required else step.spec
    recipe_env = scope.context.plan.recipes[step.recipe].env if kind.uses_env else {}
    definition = [step.kind, keyed_spec, recipe_env, step.env, step.dir, step.folder, step.outputs, step.publishes]
    scope.note("definition", digest_of(definition))
    folder = folder_of(scope, step)
    cwd = path_of(scope, step, step.dir) if step.dir else folder or path_of(scope, step, ".")
    for raw in step.inputs:
        for name in filter(None, _as_list(scope.render(step.recipe, raw))):
            path = path_of(scope, step, ".") / name
            scope.note(f"file.{path.name}", digest_of([scope.inputs.get(f"file.{path.name}"), _content(path)]))
    tree = scope.render(step.recipe, step.tree)
    if tree:
        tree["path"] = str(path_of(scope, step, step.tree["path"]))
    return Resolved(_spec(scope, step), environment.declared(scope, node, kind.uses_env), cwd, folder, tree)


def path_of(scope: Scope, step: Step, raw: str) -> Path:
    """A relative path starts in the recipe's work folder."""
    return scope.context.workspace.work / step.recipe / template.as_text(scope.render(step.recipe, raw))


def folder_of(scope: Scope, step: Step) -> Path | None:
    return path_of(scope, step, step.folder) if step.folder else None


def files_read(scope: Scope, step: Step) -> list[Path]:
    """The script or the patches that a step names. Refuses one that is not there."""
    context = scope.context
    here = context.plan.recipes[step.recipe].path.parent
    if step.kind == "patch":
        folders = [context.workspace.root / "patches", here / "patches", context.workspace.bundled / "patches"]
        names = _as_list(scope.render(step.recipe, step.spec.get("patches", ()), keyed=False))
        return list(dict.fromkeys(find_patch(name, here, folders) for name in names))
    if step.kind != "script":
        return []
    name = scope.render(step.recipe, _as_list(step.spec)[0], keyed=False)
    for folder in (here, context.workspace.bundled / "recipes"):
        if (folder / name).is_file():
            return [folder / name]
    raise Problem(f"there is no script {here / name}", where=step.where, fix="Give its path from the recipe's folder.")


def _spec(scope: Scope, step: Step) -> Any:
    kind = KINDS[step.kind]
    if step.kind == "run" and isinstance(step.spec, str):
        return ["bash", "-e", "-o", "pipefail", "-c", template.render_shell(step.spec, scope.lookup(step.recipe))]
    if not kind.required:
        rendered = scope.render(step.recipe, _as_list(step.spec))
        words = [item if isinstance(item, dict) else template.as_text(item) for item in rendered]
        for script in files_read(scope, step):
            scope.note("script", digest_of({path.name: sha256_of(path) for path in _with_siblings(script)}))
            words[0] = str(script)
        return words
    spec = {key: scope.render(step.recipe, raw, key not in kind.unkeyed) for key, raw in step.spec.items()}
    spec.update({key: list(filter(None, _as_list(spec.get(key)))) for key in kind.lists})
    if step.kind == "patch":
        patches = files_read(scope, step)
        scope.note("patches", [f"{path.stem}@{sha256_of(path)[:12]}" for path in patches])
        spec["patches"] = [str(path) for path in patches]
    return spec


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _with_siblings(script: Path) -> set[Path]:
    """A script and the modules beside it that it imports."""
    found, queue = {script}, [script]
    while queue:
        siblings = {script.with_name(f"{name.decode()}.py") for name in _IMPORT.findall(queue.pop().read_bytes())}
        queue += [path for path in siblings - found if path.is_file()]
        found.update(queue)
    return found


def _content(path: Path) -> str:
    if path.is_dir():
        found = (Path(parent, name) for parent, _, names in os.walk(path, followlinks=True) for name in names)
        files = (file for file in found if file.is_file() and not {".git", "__pycache__"} & set(file.parts))
        return digest_of({str(file.relative_to(path)): sha256_of(file) for file in files})
    return sha256_of(path) if path.is_file() else "absent"
