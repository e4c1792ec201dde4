"""Computes keys as the first release did, so that its records and cached artifacts still count."""

import re
from collections.abc import Callable
from pathlib import Path

from npubuild.core import document
from npubuild.core.files import digest_of, sha256_of
from npubuild.core.redact import has_credentials, is_secret_name
from npubuild.engine.keys import Assessment, Keys
from npubuild.engine.records import Inputs, Record
from npubuild.kinds.script import Script, find_script
from npubuild.plan.graph import Node
from npubuild.plan.resolve import StepInScope
from npubuild.plan.scope import Context, Scope
from npubuild.recipe.model import Step
from npubuild.recipe.template import as_list

_QUERY = re.compile(r"(://[^\s?'\"]{1,2000}\?)[^\s'\"]+")
_SECRET_IN_QUERY = re.compile(
    r"://.*[?&][\w-]{0,40}(token|secret|passw(or)?d|credentials?|(api|access|private)_?key|signature)=", re.IGNORECASE
)


class _FirstReleaseScope(Scope):
    def _is_hidden(self, name: str, text: str) -> bool:
        is_a_secret_variable = name.startswith("env.") and is_secret_name(name)
        return is_a_secret_variable or bool(_SECRET_IN_QUERY.search(text)) or has_credentials(_QUERY.sub(r"\1", text))


class FirstReleaseKeys(Keys):
    _scope = _FirstReleaseScope

    def __init__(self, context: Context, settled: Callable[[str], Assessment]) -> None:
        super().__init__(context, settled)
        self._known: dict[str, str] = {}

    def _key_of(self, node: Node, record: Record, by_artifact: bool) -> str:
        name = node.step.recipe if by_artifact else node.step.id
        if name not in self._known:
            self._known[name] = digest_of(self.artifact_inputs(name) if by_artifact else self.step_inputs(node))
        return self._known[name]

    def _only_inspects(self, step: Step) -> bool:
        return False

    def _own_inputs(self, scope: Scope, node: Node) -> Inputs:
        inputs, view = super()._own_inputs(scope, node), StepInScope(scope, node.step)
        if not isinstance(view.kind, Script):
            return inputs
        recipes, script = find_script(view)
        if recipes != view.workspace.bundled / "recipes":
            return inputs | {"script": _digest_of_script(script)}
        digests = document.load(Path(__file__).with_name("first_release_scripts.yaml"))
        words = [f"scripts/{script.name}", *as_list(node.step.spec)[1:]]
        return inputs | {"script": digests.get(script.name, ""), "definition": view.definition(words)}


def _digest_of_script(script: Path) -> str:
    """Hash a script as the first release did: every byte, and only plain imports at the start of a line."""
    found, queue = {script}, [script]
    while queue:
        names = re.findall(rb"^(?:from|import) (\w+)", queue.pop().read_bytes(), re.MULTILINE)
        siblings = {script.with_name(f"{name.decode()}.py") for name in names}
        queue += [path for path in siblings - found if path.is_file()]
        found.update(queue)
    return digest_of({path.name: sha256_of(path) for path in found})
