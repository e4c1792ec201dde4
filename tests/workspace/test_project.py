import pytest
from harness import write

from npubuild.commands.arguments import COMMANDS, parse
from npubuild.core import Problem


@pytest.mark.parametrize("name", sorted(COMMANDS))
def test_a_recipe_cannot_take_a_commands_name(tmp_path, monkeypatch, name):
    write(tmp_path / "r/a.yaml", f"name: {name}\nsteps: [{{name: a, run: ':'}}]")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Problem, match="cannot be named"):
        parse(["list", "recipes=./r"], "npubuild").open_project()
