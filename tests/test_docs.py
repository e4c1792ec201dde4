import re
import shlex
import shutil
import subprocess

import pytest
from harness import CHECKOUT, contents_of, replace, write

from docs import generate
from npubuild.commands.arguments import parse
from npubuild.commands.versions import STARTING_POINTS
from npubuild.diagnose.rules import load_rules
from npubuild.trees.patch_files import read_edits

PAGES = [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md")]
TUTORIAL = "how-to/write-a-recipe.md"
# Sentences that begin with the program's name.
PROSE = r"\nnpubuild (has|builds|deletes|refuses|runs) "


def examples(name, language="yaml"):
    return re.findall(rf"```{language}\n(.*?)```", (CHECKOUT / "docs" / name).read_text(encoding="utf-8"), re.DOTALL)


def test_the_generated_pages_are_current():
    assert [path.name for path, text in generate.pages() if path.read_text(encoding="utf-8") != text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_names_only_what_exists(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    assert [link for link in re.findall(r"\]\((?!http)([^)#]+)", text) if not (page.parent / link).exists()] == []
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "tutorial/greet.yaml", examples(TUTORIAL)[0])
    write(tmp_path / "tutorial/note.yaml", "name: note\nsteps: [{name: a, run: x}]")
    project = parse(["recipes=./tutorial"], "npubuild").open_project()
    for line in re.findall(r"(?:^|`)(?:\./run doit|npubuild) ([a-z][^`#\n\\]*)", re.sub(PROSE, "", text), re.MULTILINE):
        call = parse(shlex.split(line), "npubuild")
        versions = STARTING_POINTS if call.command == "versions" else ()
        assert call.settings.keys() <= {*project.settings.declared, *versions}, line
        assert call.command != "run" or set(call.names) <= {
            *project.plan.recipes,
            *project.plan.steps,
            "greet",
            "greet:try",
        }, line


def test_the_tutorial_builds_a_c_project(ws):
    program = write(ws.root / "greet/greet.c", examples(TUTORIAL, "c")[0])
    write(ws.root / "greet/Makefile", examples(TUTORIAL, "make")[0])
    write(ws.root / "my_recipes/greet.yaml", examples(TUTORIAL)[0])
    before = contents_of(program.parent)
    assert ws.run("greet", "recipes=./my_recipes").ran == ["greet:copy", "greet:make", "greet:try"]
    assert "\nhello, world\n" in ws.run("logs", "greet:try").output
    assert contents_of(program.parent) == before
    assert ws.run("greet").ran == []
    assert ws.run("greet", "who=你好; $HOME").ran == ["greet:try"]
    assert "\nhello, 你好; $HOME\n" in ws.log("greet:try")
    replace(program, "hello", "goodbye")
    assert "greet.c" in ws.run("status", "greet").output
    assert ws.run("greet", "who=").ran == ["greet:copy", "greet:make", "greet:try"]
    assert "\ngoodbye, world\n" in ws.log("greet:try")


def test_the_worked_example_runs_on_the_installed_wheel(finished):
    write(finished.root / "my_recipes/mine.yaml", examples(TUTORIAL)[1])
    finished.run("mine", "recipes=./my_recipes")
    assert "\n2.7.1.post6+demo.git" in finished.log("mine:try")


def test_the_other_examples_work(ws, tmp_path):
    rule = examples("recipes.md")[0]
    assert len(load_rules([write(tmp_path / "rules/a.yaml", rule).parent])) == 1
    assert len(read_edits(write(tmp_path / "a.yaml", examples("how-to/patches.md")[0]))) == 1
    write(ws.root / "npubuild.yaml", examples("settings.md")[0])
    assert "env=torch_npu:CXXFLAGS=-fno-omit-frame-pointer" in ws.run("help", "settings").output


def test_every_link_to_a_heading_finds_it():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)", page.read_text(encoding="utf-8")):
            headings = re.findall(r"^#+ (.+)", (page.parent / name if name else page).read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], page


@pytest.mark.parametrize("page", [page for page in PAGES if ".zh-CN" in page.name], ids=lambda page: page.name)
def test_a_translation_has_the_same_parts(page):
    def outline(path):
        return re.findall(r"^(#+ |```\w+|!\[|\||- |\d\. )", path.read_text(encoding="utf-8"), re.MULTILINE)

    assert outline(page) == outline(page.with_name(page.name.replace(".zh-CN", "")))


@pytest.mark.parametrize(
    ("page", "line"), [("tutorial.md", "hello from Ming"), ("tutorial.zh-CN.md", "你好，我是小明")]
)
def test_the_tutorial_leads_to_ones_own_log_line(finished, page, line):
    shutil.copytree(CHECKOUT / "patches", finished.root / "patches")
    write(finished.root / "run", f'#!/bin/sh\nshift\nexec {shlex.join(finished.command)} "$@"\n', 0o755)
    build, see, change = (each.replace("/workspace/user_data/npubuild", ".") for each in examples(page, "sh"))

    def paste(block):
        return subprocess.run(
            ["bash", "-ec", block], cwd=finished.root, check=True, capture_output=True
        ).stdout.decode()

    paste(build)
    assert "antares-test\n" in paste(see)
    paste(change)
    assert f"{line}\n" in paste(see)
