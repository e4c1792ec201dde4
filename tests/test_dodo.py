"""npubuild under doit."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import CHECKOUT, Workspace, write

from npubuild import VERSION

DOIT = Path(sys.executable).with_name("doit")


def output_of(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_doit_in_the_checkout_is_npubuild(ws, monkeypatch):
    monkeypatch.setenv("PATH", str(DOIT.parent), prepend=":")  # else the usage line has doit's whole path
    ws.recipe("steps: [{name: a, run: ':'}]")
    here = f"workspace={ws.root}"
    for words, expected in [
        (["hello:a"], "done"),
        (["list", "hello"], "hello:a  done"),
        (["status", "hello"], "1 of 1"),
        (["forget", "hello"], "run again"),
        (["clean", "hello"], "deleted"),
        (["help"], "usage: doit"),
    ]:
        assert expected in output_of(DOIT, *words, here, cwd=CHECKOUT)
    write(ws.root / "env.sh", "")
    assert output_of(DOIT, "exec", here, "--", "echo", "a=b", "--json", cwd=CHECKOUT) == "a=b --json\n"


def test_dodo_py_alone_offers_the_tasks(tmp_path):
    shutil.copy(CHECKOUT / "dodo.py", tmp_path)
    assert "build_torch_npu" in output_of(DOIT, "list", cwd=tmp_path)


RECIPE = """
name: hello
doc: Greets
settings: {word: {help: What to say., default: hi}}
steps:
  - {name: a, doc: Says it, folder: out, run: "echo {{ settings.word }} | tee said"}
  - {name: b, run: "test ! -e {{ workspace }}/broken"}
  - {name: c, needs: [], after: [a], run: "sleep 0.2"}
  - {name: d, needs: [c], run: ":"}
"""
OWN_TASKS = """

def task_mine():
    '''Copies the greeting'''
    return {
        "task_dep": ["hello"],
        "file_dep": ["work/hello/out/said"],
        "actions": ["cp work/hello/out/said mine.txt"],
        "targets": ["mine.txt"],
        "clean": True,
    }
"""


class Clone(Workspace):
    """A fresh copy of this repository's files, in which doit is run."""

    command = (DOIT,)

    def run(self, *words, **options):
        return super().run(*words, env={"PYTHONPATH": str(self.root / "src")}, **options)


@pytest.fixture
def clone(tmp_path):
    for name in ("src", "recipes", "patches"):
        shutil.copytree(CHECKOUT / name, tmp_path / name)
    for name in ("dodo.py", "doit.cfg", "pyproject.toml"):
        shutil.copy(CHECKOUT / name, tmp_path)
    write(tmp_path / "recipes/hello.yaml", RECIPE)
    return Clone(tmp_path)


def test_list_takes_doits_own_options(clone):
    files = {*os.listdir(clone.root), "__pycache__"}
    assert "gcc:make" in clone.run("list", "--all").output
    names = clone.run("list", "-q").output.split()
    assert {"gcc", "build_torch_npu", "hello"} <= set(names)
    assert all(re.fullmatch(r"\w+", name) for name in names)
    assert clone.run("list", "-q", "--all", "hello").output.split() == ["hello", *(f"hello:{name}" for name in "abcd")]
    assert set(os.listdir(clone.root)) <= files
    clone.run("hello:a")
    letters = [line.split()[:2] for line in clone.run("list", "-s", "--all", "hello").output.splitlines()]
    assert letters[:3] == [["R", "hello"], ["U", "hello:a"], ["R", "hello:b"]]


def test_doits_commands_describe_a_task(clone):
    output = clone.run("info", "gcc:make", status=1).output
    assert all(part in output for part in ("Compile GCC", "status     : run", "it has not run yet", "gcc:configure"))
    clone.run("hello:a")
    assert "up-to-date" in clone.run("info", "hello:a").output
    assert "Did you mean 'gcc:make'?" in clone.run("info", "gcc:mak", status=2).output
    assert all(part in clone.run("help", "hello").output for part in ("Greets", "Says it", "word=hi", "What to say."))
    assert "--dry-run" in clone.run("help", "clean").output
    assert clone.run("--version").output == f"npubuild {VERSION}\n"
    assert "save_patch" in clone.run("--help").output


def test_the_number_of_steps_at_once(clone):
    def most_at_once(*words):
        running = most = 0
        for event in clone.run(*words, "-a", "hello").events:
            running += {"start": 1, "end": -1}.get(event["event"], 0)
            most = max(most, running)
        return most

    assert (most_at_once("-n", "1"), most_at_once("-n", "2")) == (1, 2)


def test_doits_options_for_running_again_work(clone):
    assert "\nhi\n" not in clone.run("hello:a").output
    again = clone.run("-a", "-v", "2", "hello:a")
    assert (again.ran, "\nhi\n" in again.output) == (["hello:a"], True)
    assert "would delete work/hello" in clone.run("clean", "-n", "hello").output
    assert (clone.run("hello:a").ran, (clone.root / "work/hello/out/said").exists()) == ([], True)
    clone.run("forget", "hello")
    assert clone.run("hello:a").ran == ["hello:a"]
    assert "cannot be ignored" in clone.run("ignore", "hello", status=2).output


def test_a_fault_in_npubuild_itself_is_the_last_thing_shown(clone):
    write(clone.root / "src/npubuild/kinds/broken.py", "1 / 0")
    done = subprocess.run([DOIT, "list"], cwd=clone.root, env={**os.environ, "PYTHONPATH": "src"}, capture_output=True)
    assert done.returncode == 3
    assert done.stderr.endswith(b"ZeroDivisionError: division by zero\n")


def test_continue(clone):
    write(clone.root / "broken", "")
    assert "hello:d" not in clone.run("-n", "1", "hello", status=1).ran
    assert "hello:d" in clone.run("-n", "1", "--continue", "hello", status=1).ran


def test_tabcompletion_completes_every_kind_of_name(clone):
    script = write(clone.root / "completion.sh", clone.run("tabcompletion").output)

    def completions(*words):
        # These two come with the bash-completion package.
        helpers = "_get_comp_words_by_ref() { words=(doit $typed); cword=$((${#words[@]} - 1)); cur=${words[-1]}; }"
        helpers += "; __ltrim_colon_completions() { :; }"
        env = {**os.environ, "PATH": f"{DOIT.parent}:{os.environ['PATH']}", "typed": " ".join(words)}
        command = f'{helpers}; source {script}; _doit; echo "${{COMPREPLY[@]}}"'
        return subprocess.check_output(["bash", "-c", command], cwd=clone.root, env=env, text=True).split()

    assert completions("save_") == ["save_patch"]
    assert completions("status", "build_to") == ["build_torch_npu"]
    assert completions("gcc:ma") == ["gcc:make"]
    assert "save_patch" in clone.run("tabcompletion", "--shell", "zsh").output


def test_a_users_own_task_can_depend_on_a_recipe(clone):
    dodo = clone.root / "dodo.py"
    write(dodo, dodo.read_text() + OWN_TASKS)
    assert "Copies the greeting" in clone.run("list").output
    assert "hello:d" in clone.run("mine", "word=hello", "other=for-get-var").ran
    assert (clone.root / "mine.txt").read_text() == "hello\n"
    assert "-- mine" in clone.run("mine").output
    assert "U mine" in clone.run("list", "-s").output
    clone.run("forget", "mine", "hello:d")
    again = clone.run("mine")
    assert (again.ran, ".  mine" in again.output) == (["hello:d"], True)
    clone.run("clean", "mine")
    assert not (clone.root / "mine.txt").exists()
    clone.run("ignore", "mine")
    assert "!! mine" in clone.run("mine").output
    write(dodo, dodo.read_text() + "1 / 0\n")
    assert re.search(r"dodo.py:\d+: ZeroDivisionError", clone.run("list", status=2).output)
