import re
import shlex

import pytest
from harness import CHECKOUT, write

from docs import generate
from npubuild.cli.arguments import parse
from npubuild.diagnose.rules import load_rules
from npubuild.sources.patch_files import read_edits

PAGES = [*CHECKOUT.glob("README*.md"), *CHECKOUT.glob("docs/*.md")]


def examples(name):
    return re.findall(r"```yaml\n(.*?)```", (CHECKOUT / "docs" / name).read_text(encoding="utf-8"), re.DOTALL)


def test_the_generated_pages_are_current():
    assert [path.name for path, text in generate.pages() if path.read_text(encoding="utf-8") != text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_exist(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    assert [link for link in re.findall(r"\]\((?!http)([^)#]+)", text) if not (page.parent / link).exists()] == []
    monkeypatch.chdir(tmp_path)
    project = parse([], "npubuild").open_project()
    for line in re.findall(
        r"(?:^|`)(?:\./run doit|npubuild) ([a-z][^`#\n\\]*)", text.replace("\nnpubuild has", ""), re.MULTILINE
    ):
        call = parse(shlex.split(line), "npubuild")
        assert call.settings.keys() <= project.settings.declared.keys(), line
        assert call.command != "run" or set(call.names) <= {*project.plan.recipes, *project.plan.steps, "hello"}, line


def test_the_examples_work(ws, tmp_path):
    recipe, rule = examples("recipes.md")
    write(ws.root / "own/hello.yaml", recipe)
    assert ws.run("hello", "recipes=./own", "greeting=你好; $HOME").ran == ["hello:write", "hello:show"]
    assert "\n你好; $HOME\n" in ws.log("hello:show")
    assert len(load_rules([write(tmp_path / "rules/a.yaml", rule).parent])) == 1
    assert len(read_edits(write(tmp_path / "a.yaml", examples("patches.md")[0]))) == 1
    write(ws.root / "npubuild.yaml", examples("settings.md")[0])
    assert "env=torch_npu:CXXFLAGS=-fno-omit-frame-pointer" in ws.run("help", "settings").output
