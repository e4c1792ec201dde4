"""Rules about the code that the import check cannot express."""

import ast
import re
import shutil

from harness import CHECKOUT, Workspace, write

from npubuild import api
from npubuild.cli.arguments import COMMANDS
from npubuild.kinds import all_kinds
from npubuild.recipe.load import STEP_KEYS

SOURCE = CHECKOUT / "src/npubuild"


def modules_outside(*folders):
    return [path for path in SOURCE.rglob("*.py") if path.relative_to(SOURCE).parts[0] not in folders]


def test_the_bundled_scripts_use_only_the_api_and_the_docs_list_all_of_it():
    """torch_npu's own recipe also uses the watching of stages, which is not public."""
    used = {name for name in api.__all__ if getattr(getattr(api, name), "__module__", "").startswith("npubuild.compat")}
    used |= {"read_file"}
    for script in CHECKOUT.glob("recipes/*/*.py"):
        for node in ast.walk(ast.parse(script.read_text())):
            if isinstance(node, ast.Import):
                assert not [alias for alias in node.names if alias.name.startswith("npubuild")], script
            elif isinstance(node, ast.ImportFrom) and node.module.startswith("npubuild"):
                if script.parent.name == "torch_npu" and node.module.startswith(
                    ("npubuild.stages", "npubuild.compile")
                ):
                    continue
                assert node.module == "npubuild.api", script
                used.update(alias.name for alias in node.names)
    assert used == set(api.__all__)
    reference = (CHECKOUT / "docs/recipes.md").read_text(encoding="utf-8")
    assert [name for name in api.__all__ if not re.search(rf"`{name}\b", reference)] == []


def test_only_a_kinds_own_module_knows_its_name():
    names = "|".join(all_kinds())
    asks = re.compile(rf"""kind (==|!=|in|not in) [("]+({names})"|kind_named\("|npubuild\.kinds\.({names})\b""")
    assert [path for path in modules_outside("kinds") if asks.search(path.read_text())] == []


def test_no_kind_has_the_name_of_another_key_of_a_step():
    assert set(all_kinds()) & set(STEP_KEYS) == set()


def test_the_general_code_does_not_speak_of_ascend():
    modules = modules_outside("ascend", "demo", "cli", "api.py", "moved_modules.py", "__init__.py")
    assert [path for path in modules if re.search(r"(?i)torch|\bcann\b|ascend|\bnpus?\b", path.read_text())] == []


def test_cli_holds_one_module_for_each_command():
    assert {path.stem for path in SOURCE.glob("cli/*.py")} == {*COMMANDS, "__init__", "main", "arguments"}


def test_the_contributors_example_is_a_whole_new_kind_in_one_file(tmp_path):
    example = re.search(r"```python\n(.*?)```", (CHECKOUT / "CONTRIBUTING.md").read_text(), re.DOTALL)[1]
    for name in ("src", "recipes", "patches"):
        shutil.copytree(CHECKOUT / name, tmp_path / name)
    write(tmp_path / "src/npubuild/kinds/write.py", example)
    write(tmp_path / "src/npubuild/kinds/_helper.py", "")
    ws, env = Workspace(tmp_path / "ws"), {"PYTHONPATH": str(tmp_path / "src")}
    ws.recipe("settings: {word: {help: A word.}}\nsteps: [{name: a, write: {file: f, text: '{{ settings.word }}'}}]")
    for word in ("one", "two"):
        assert ws.run("hello", f"word={word}", env=env).ran == ["hello:a"]
        assert (ws.root / "work/hello/f").read_text() == word
    assert ws.run("hello", env=env).ran == []
    ws.recipe("steps: [{name: a, write: {file: f, txet: x}}]")
    assert "hello.yaml:2: unknown key in 'write': 'txet'" in ws.run("hello", env=env, status=2).output
