"""Seeded fuzzing of the parsers that npubuild has of its own. Bad input may raise Problem, and nothing else."""

import faulthandler
import json
import random
from contextlib import suppress

import pytest
from harness import write

from npubuild.ascend.npus import parse_smi
from npubuild.core import Problem, redact
from npubuild.demo.inputs import MINIATURES
from npubuild.incremental.objects.arguments import CompilerArguments, split_plain_command, with_poisoned_macros
from npubuild.incremental.objects.pch import find_groups, opening_includes
from npubuild.recipe import template
from npubuild.trees.diffs import read_diff, split_by_file

# A hang ends the whole test run after this long, with the place where it hangs. It is no measure of speed.
HANG_SECONDS = 120
PIECES = [
    *("{{", "}}", "{", "}", " or ", "not ", "==", "!=", "$", "$$", "\\", "\\\n", "\\ ", "\n", "\r\n", "\t", " "),
    *("'", '"', "|", "/", ":", ": ", "@@", "--- ", "+++ ", "-", "+", "-o", "-c", "-MF", "..", "#", "/*", "*/"),
    *("://", "@", "?", "=", "0", "9" * 5000, "-1", "²", "٣", "中", "\0", "\ufeff", "\x85", "\udcff"),
    *("diff --git ", "/dev/null", "Process id"),
]
DIFF = "diff --git a/x.c b/x.c\n--- a/x.c\n+++ b/x.c\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n\\ No newline at end of file\n"


def mutated(text, chance):
    for _ in range(chance.randint(1, 5)):
        start = chance.randrange(len(text) + 1)
        end = min(len(text), start + chance.choice([0, 0, 1, 3, 20]))
        middle = chance.choice([chance.choice(PIECES), "", text[start:end] * 2, chance.choice(PIECES)[:3] * 3000])
        text = text[:start] + middle + text[end:]
    return text


def file_with(text, folder):
    return write(folder / "input", text.encode(errors="surrogateescape"))


def templates(text, _):
    list(template.names_in(text))
    template.render([text], lambda name: [name, "two words"])
    template.render_shell(text, lambda name: name)


def conditions(text, _):
    list(template.names_in_conditions(text))
    template.holds(text, lambda name: name)


def diffs(text, folder):
    read_diff(file_with(text, folder))


def diffs_through_git(text, folder):
    split_by_file(file_with(text, folder), lambda _: True)


def command_lines(text, folder):
    split_plain_command(text)
    command = CompilerArguments(text.split(" "))
    if command.source:
        assert command.source in command.argv
        CompilerArguments(with_poisoned_macros(command.argv, lambda word: "V" in word))
        assert isinstance(command.dependency_file, str)
    write(folder / "compile_commands.json", json.dumps([{"directory": str(folder), "command": text, "file": "a.cpp"}]))
    find_groups(folder)


# Each parser, an input that it takes, and its share of the rounds.
PARSERS = {
    "templates": (templates, 'a {{ settings.b or not c == d }} "${HOME}" {{ work }}', 1),
    "conditions": (conditions, "not settings.a or b == word or c != 1", 1),
    "diffs": (diffs, DIFF * 2, 1),
    "diffs through git": (diffs_through_git, DIFF, 0.1),
    "npu-smi": (lambda text, _: parse_smi(text), (MINIATURES / "cann/npu-smi").read_text(), 1),
    "command lines": (command_lines, "g++ -DV=1 -I/a -MD -MF a.d -o CMakeFiles/a.dir/a.o -c /a.cpp", 1),
    "includes": (
        lambda text, at: opening_includes(file_with(text, at)),
        '/* a */\n#include "a.h"\n// b\n#include <c>',
        1,
    ),
    "URLs": (lambda text, _: redact.redact(text), "see https://me:word@host/a?sig=word&b Authorization: Basic x", 1),
}


@pytest.mark.parametrize("rounds", [300, pytest.param(20_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", PARSERS)
def test_no_input_gives_a_traceback_or_a_hang(name, rounds, tmp_path):
    parse, example, share = PARSERS[name]
    parse(example, tmp_path)
    chance = random.Random(f"{name} {rounds}")
    try:
        for _ in range(int(rounds * share)):
            text = mutated(example, chance)
            faulthandler.dump_traceback_later(HANG_SECONDS, exit=True, file=2)
            with suppress(Problem):
                parse(text, tmp_path)
    finally:
        faulthandler.cancel_dump_traceback_later()
