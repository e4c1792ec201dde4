"""Defines the commands, and parses what the user has typed."""

import importlib
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from types import SimpleNamespace
from typing import NamedTuple, NoReturn

from npubuild.core import Problem, document, msg, unknown
from npubuild.runs.options import RunOptions
from npubuild.workspace.layers import Request
from npubuild.workspace.project import Project


class Option(NamedTuple):
    # The last spelling gives it its name.
    spellings: str
    help: str
    # What its value is called. Without one, it is a switch.
    value: str = ""

    @property
    def name(self) -> str:
        return self.spellings.split()[-1].lstrip("-").replace("-", "_")


class CommandSpec(NamedTuple):
    usage: str
    help: str
    options: tuple[Option, ...]
    # Returns the exit status, or None for 0.
    perform: "Callable[[Call], int | None]"


JSON = Option("--json", msg("Print JSON."))
# The module of each command, in which it is the function NAME_command. Only the module that is needed gets loaded.
COMMANDS = {
    **dict.fromkeys(["run", "update", "stop"], "run"),
    **dict.fromkeys(["status", "list", "info"], "status"),
    **dict.fromkeys(["logs", "report"], "logs"),
    **dict.fromkeys(["clean", "forget", "ignore"], "clean"),
    **dict.fromkeys(["doctor", "explain", "support"], "doctor"),
    **dict.fromkeys(["shell", "exec"], "shell"),
    **dict.fromkeys(["help", "tabcompletion"], "help"),
    "demo": "main",
    **{name: name for name in ("bundle", "cache", "new_op", "reproduce", "save_patch", "test", "versions")},
}


def command(usage: str, help: str, *options: Option) -> "Callable[[Callable[[Call], int | None]], CommandSpec]":
    return lambda perform: CommandSpec(usage, help, options, perform)


def command_named(name: str) -> CommandSpec:
    found: CommandSpec = getattr(importlib.import_module(f"npubuild.commands.{COMMANDS[name]}"), f"{name}_command")
    return found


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
    notice: str = ""

    def open_project(self) -> Project:
        return Project(self.request())

    def request(self) -> Request:
        return Request(self.settings, COMMANDS, self.isolated, tasks=self.names)

    def run_options(self) -> RunOptions:
        return RunOptions(f"{self.program} {shlex.join(self.words)}".strip(), notice=self.notice)

    def usage(self) -> Problem:
        command = command_named(self.command)
        return Problem(msg("usage: {0} {1} {2}", self.program, self.command, command.usage), fix=command.help)

    def one_name(self, default: str | None = None) -> str:
        if len(self.names) == 1:
            return self.names[0]
        if self.names or default is None:
            raise self.usage()
        return default


def with_rest_marked(words: Sequence[str]) -> list[str]:
    """Turn `exec CMD` into `exec -- CMD`, so that CMD's own options and name=value words are left alone."""
    plain = [number for number, word in enumerate(words) if split_settings([word])[1] and word != "demo"]
    if len(plain) > 1 and words[plain[0]] == "exec" and not words[plain[1]].startswith("-"):
        return [*words[: plain[1]], "--", *words[plain[1] :]]
    return list(words)


def parse(words: Sequence[str], program: str) -> Call:
    words = with_rest_marked(words)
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
    options = SimpleNamespace(**{each.name: None if each.value else False for each in command_named(command).options})
    if any(word.startswith("-") for word in others):
        others = _parse_options(others, command, program, options)
    return Call(program, list(words), command, others, options, settings, list(words[len(own) + 1 :]))


def split_settings(words: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Separate the name=value arguments from the other words."""
    settings: dict[str, str] = {}
    others = []
    for word in words:
        name, equals, value = word.partition("=")
        if equals and re.fullmatch(r"\w[\w-]*", name):
            settings[name] = document.located(value, msg("the argument {0}=", name))
        else:
            others.append(word)
    return settings, others


def _command_in(words: Sequence[str]) -> str:
    first = next((word for word in words if not word.startswith("-")), "")
    return first if first in COMMANDS else "run"


def _parse_options(words: Sequence[str], command: str, program: str, options: SimpleNamespace) -> list[str]:
    """Fill in `options`, and return the other words."""
    import argparse  # most calls have no option, and start faster without it

    class Parser(argparse.ArgumentParser):
        def error(self, message: str) -> NoReturn:
            raise Problem(message, fix=msg("`{0}` shows the options.", self.prog))

    parser = Parser(f"{program} help {command}", add_help=False, allow_abbrev=False)
    switches, spellings = [], ["--help"]
    for option in command_named(command).options:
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
            problem = unknown(msg("option of `{0}`:", command), word, spellings)
            if setting := _as_a_setting(word, words):
                raise Problem(problem.what, fix=msg("Write it as a setting: {0}", shlex.quote(setting)))
            raise problem
    return names


def _as_a_setting(option: str, words: Sequence[str]) -> str:
    """Translate an option of make's or of upstream's script, such as -j8 or --python=3.12, into a setting."""
    name, equals, value = re.sub(r"^-j=?", "--jobs=", option).lstrip("-").partition("=")
    name = name.replace("-", "_")
    if not value and option in words[:-1]:
        value = words[words.index(option) + 1]
    with suppress(Problem):
        declared = Project(Request({}, COMMANDS)).settings.declared
        if name.startswith("disable_") and name.removeprefix("disable_") in declared:
            return f"{name.removeprefix('disable_')}=false"
        if name in declared:
            return f"{name}={'true' if declared[name].type == 'bool' and not equals else value or 'VALUE'}"
    return ""


def _without_booleans(words: Sequence[str], switches: Sequence[str]) -> list[str]:
    """Turn --all=yes into --all, and drop --all=no."""
    found = []
    for word in words:
        name, equals, value = word.partition("=")
        if not equals or name not in switches:
            found.append(word)
        elif document.boolean(value, msg("the value of {0}", name)):
            found.append(name)
    return found
