"""The commands with their options, and what the user typed. Each command is the module of its name in this package."""

import re
import shlex
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import NamedTuple, NoReturn

from npubuild import document
from npubuild.ascend.domain import Ascend
from npubuild.errors import Problem, unknown
from npubuild.report.text import say
from npubuild.session.options import RunOptions
from npubuild.session.project import Project, Request


class Option(NamedTuple):
    # The last spelling gives it its name.
    spellings: str
    help: str
    # What its value is called. Without one, it is a switch.
    value: str = ""

    @property
    def name(self) -> str:
        return self.spellings.split()[-1].lstrip("-").replace("-", "_")


class CommandHelp(NamedTuple):
    usage: str
    help: str
    options: tuple[Option, ...] = ()


_JSON = Option("--json", "Print JSON.")
COMMANDS = {
    "run": CommandHelp(
        "[TASK...]",
        "Run tasks or steps. The word `run` can be left out.",
        (
            Option("-n --process", "Run at most this many steps at once. jobs= limits the compilers.", "COUNT"),
            Option("-a --always-execute", "Run the task and all that it needs, also what is up to date."),
            Option("-v --verbosity", "With 2, show the steps' output as well as logging it.", "0|1|2"),
            Option("-c --continue", "After a failure, go on with the steps that do not need the failed one."),
        ),
    ),
    "list": CommandHelp(
        "[TASK...]",
        "Show every step in run order, with its state.",
        (
            _JSON,
            Option("--all", "With -q or -s, show the steps too."),
            Option("-q --quiet", "Show only the names, as doit does."),
            Option("-s --status", "Show R (would run) or U (up to date), as doit does."),
            Option("--template", "Show each task in this format, as doit does.", "FORMAT"),
        ),
    ),
    "status": CommandHelp("[TASK...]", "Show what is running, what would run, and why.", (_JSON,)),
    "stop": CommandHelp("", "Stop the run in this workspace."),
    "info": CommandHelp("TASK", "Show what a task or step waits for, and whether it would run."),
    "logs": CommandHelp("[STEP]", "Print a log. During a run, follow it from step to step."),
    "forget": CommandHelp("STEP...", "Make steps run again, and all that needs them."),
    "ignore": CommandHelp("TASK...", "Skip one of your own tasks in dodo.py."),
    "clean": CommandHelp(
        "STEP...|--all",
        "Forget steps, and delete their build folders.",
        (
            Option("-a --clean-all --all", "Clean every step."),
            Option("-n --dry-run", "Only show what would be deleted."),
            Option("--discard-edits", "Also delete a checkout that holds your own work."),
        ),
    ),
    "update": CommandHelp("[STEP...]", "Move the lock to the branch's head and the newest wheels."),
    "demo": CommandHelp("[COMMAND]", "Run the same recipes offline, on miniature sources."),
    "doctor": CommandHelp(
        "[TASK...]", "Check this machine.", (_JSON, Option("--network", "Also try every source and mirror."))
    ),
    "versions": CommandHelp(
        "[NAME=VERSION]",
        "List what fits this machine, or a cann, torch, torch_npu or vllm_ascend.",
        (Option("--all", "List every release."),),
    ),
    "explain": CommandHelp("[FILE|-]", "Find the cause of a failure in a log.", (_JSON,)),
    "shell": CommandHelp("STEP", "Open a shell in a step's folder and environment."),
    "exec": CommandHelp("-- CMD...", "Run a command in the environment of env.sh."),
    "test": CommandHelp("[PYTEST-ARGUMENT...]", "Build if needed, then run pytest on the installed wheel."),
    "support": CommandHelp("", "Pack what a bug report needs, without credentials."),
    "save_patch": CommandHelp("NAME", "Save your changes as patches/NAME.patch, or refresh that file."),
    "cache": CommandHelp(
        "",
        "Show the cache's size, or prune it.",
        (
            Option("--prune", "Delete what has not been used for 30 days."),
            Option("--all", "With --prune, delete all that this workspace does not need."),
        ),
    ),
    "reproduce": CommandHelp("", "Build again in another folder, and compare."),
    "bundle": CommandHelp(
        "[FILE]",
        "Pack all inputs for a machine with no network.",
        (
            Option("--toolchains", "Add the toolchains that were built here."),
            Option("--arch", "The other machine's architecture.", "ARCH"),
        ),
    ),
    "report": CommandHelp("[RUN]", "Write a run's report.html again."),
    "tabcompletion": CommandHelp(
        "", "Print a script for tab completion.", (Option("-s --shell", "bash or zsh. Default: bash.", "SHELL"),)
    ),
    "help": CommandHelp(
        "[COMMAND|TASK|settings]", "Show this, or more about one thing.", (Option("--version", "Show the version."),)
    ),
}

# The first release let recipes have these names. Where one has, the name means the recipe.
LATER_COMMANDS = ("test", "stop")


class Call(NamedTuple):
    program: str
    words: list[str]
    command: str
    names: list[str]
    options: SimpleNamespace
    settings: Mapping[str, str]
    # What follows `--`.
    rest: list[str]
    # See `Request.isolated`.
    isolated: bool = False
    # Under doit, the members of the user's dodo.py.
    dodo: Mapping[str, object] = {}

    def open_project(self) -> Project:
        return Project(self.request())

    def request(self) -> Request:
        return Request(Ascend, self.settings, COMMANDS.keys() - LATER_COMMANDS, self.isolated)

    def run_options(self) -> RunOptions:
        return RunOptions(f"{self.program} {shlex.join(self.words)}".strip(), say)

    def usage(self) -> Problem:
        command = COMMANDS[self.command]
        return Problem(f"usage: {self.program} {self.command} {command.usage}", fix=command.help)

    def one_name(self, default: str | None = None) -> str:
        if len(self.names) == 1:
            return self.names[0]
        if self.names or default is None:
            raise self.usage()
        return default


def parse(words: Sequence[str], program: str) -> Call:
    own = list(words[: words.index("--")] if "--" in words else words)
    settings, others = split_settings(own)
    command = _command_in(others)
    if command in others:
        others.remove(command)
    if command == "test" and not {"--help", "-h"}.intersection(others):  # the options are pytest's
        return Call(program, list(words), command, others, SimpleNamespace(), settings, list(words[len(own) + 1 :]))
    if "--version" in others:
        command, others = "help", ["--version"]
    elif "--help" in others or "-h" in others:
        names = [word for word in others if not word.startswith("-")]
        command, others = "help", names[:1] if command == "run" else [command]
    elif command == "demo":  # it passes the rest on
        others = []
    options = SimpleNamespace(**{each.name: None if each.value else False for each in COMMANDS[command].options})
    if any(word.startswith("-") for word in others):
        others = _parse_options(others, command, program, options)
    return Call(program, list(words), command, others, options, settings, list(words[len(own) + 1 :]))


def split_settings(words: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """The name=value arguments, and the other words."""
    settings: dict[str, str] = {}
    others = []
    for word in words:
        name, equals, value = word.partition("=")
        if equals and re.fullmatch(r"\w[\w-]*", name):
            settings[name] = document.located(value, f"the argument {name}=")
        else:
            others.append(word)
    return settings, others


def _command_in(words: Sequence[str]) -> str:
    first = next((word for word in words if not word.startswith("-")), "")
    return first if first in COMMANDS else "run"


def _parse_options(words: Sequence[str], command: str, program: str, options: SimpleNamespace) -> list[str]:
    """Fills in `options`, and returns the other words."""
    import argparse  # most calls have no option, and start faster without it

    class Parser(argparse.ArgumentParser):
        def error(self, message: str) -> NoReturn:
            raise Problem(message, fix=f"`{self.prog}` shows the options.")

    parser = Parser(f"{program} help {command}", add_help=False, allow_abbrev=False)
    switches, spellings = [], ["--help"]
    for option in COMMANDS[command].options:
        names = option.spellings.split()
        spellings += names
        if option.value:
            parser.add_argument(*names, dest=option.name)
        else:
            parser.add_argument(*names, dest=option.name, action="store_true")
            switches += names
    names = parser.parse_known_args(_without_booleans(words, switches), options)[1]
    for word in names:
        if word.startswith("-") and word != "-":
            raise unknown(f"option of `{command}`:", word, spellings)
    return names


def _without_booleans(words: Sequence[str], switches: Sequence[str]) -> list[str]:
    """--all=yes is --all, and --all=no is nothing."""
    found = []
    for word in words:
        name, equals, value = word.partition("=")
        if not equals or name not in switches:
            found.append(word)
        elif document.boolean(value, f"the value of {name}"):
            found.append(name)
    return found
