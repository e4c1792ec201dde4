"""Which files share their opening includes, and so can share a precompiled header."""

import os
import re

from npubuild.compile.command import Command

MIN_GROUP = 10
_SKIPPED = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|//[^\n\\]*\n|/\*.*?\*/)*", re.DOTALL)
_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*("[^"\n]+"|<[^>\n]+>)')
# Another forced include would come first; debug data records that a header was precompiled.
_UNSUITED = re.compile(r"-(include|imacros|x|I-|g(?!0|no-)|flto|fprofile|-coverage)|@")
# A folder with flags, and the first includes of a file that is compiled so.
_Opening = tuple[tuple[str, str], tuple[str, ...]]
# The number of each source's group; and for each group, which folder and flags it has, its includes, and how many of
# its members have no object yet.
Groups = tuple[dict[str, int], list[tuple[int, tuple[str, ...], int]]]


def opening_includes(source: str) -> list[str]:
    """The #include lines before any other code, spelled so that they mean the same from another folder."""
    with open(source, "rb") as file:
        text = file.read(1 << 15)
    found: list[str] = []
    position = 0
    while (skipped := _SKIPPED.match(text, position)) and (include := _INCLUDE.match(text, skipped.end())):
        name, position = os.fsdecode(include[1]), include.end()
        beside = os.path.join(os.path.dirname(os.path.abspath(source)), name[1:-1])
        found.append(f'"{beside}"' if name[0] == '"' and os.path.exists(beside) else name)
    return found


def is_suited(command: Command) -> bool:
    """A relative source would have its neighbours' __FILE__ spelled differently through the header."""
    is_cxx = os.path.isabs(command.source) and not command.source.endswith(".c")
    return is_cxx and not any(map(_UNSUITED.match, command.flags))


def find_groups(compile_commands: str, macros: dict[str, list[str]]) -> Groups:
    """Gives each file the longest run of opening includes that enough files with its flags share."""
    from collections import Counter

    openings: dict[str, list[_Opening]] = {}
    unbuilt = set()
    for folder, command in _suited_commands(compile_commands, macros):
        openings[command.source] = _openings_of(folder, command)
        if not os.path.exists(os.path.join(folder, command.options["-o"])):
            unbuilt.add(command.source)
    sharing = Counter[_Opening]()
    for own in openings.values():
        sharing.update(own)
    chosen = {}
    for source, own in openings.items():
        if longest := next((opening for opening in own if sharing[opening] >= MIN_GROUP), None):
            chosen[source] = longest
    waiting = Counter(opening for source, opening in chosen.items() if source in unbuilt)
    most_waiting_first = sorted(set(chosen.values()), key=lambda opening: -waiting[opening])
    numbers = {opening: number for number, opening in enumerate(most_waiting_first)}
    members = {source: numbers[opening] for source, opening in chosen.items()}
    return members, [(hash(opening[0]), opening[1], waiting[opening]) for opening in most_waiting_first]


def _suited_commands(compile_commands: str, macros: dict[str, list[str]]) -> list[tuple[str, Command]]:
    """Each with the folder in which it runs."""
    import json
    import shlex

    with open(compile_commands, "rb") as file:
        entries = json.load(file)
    words: dict[str, list[str]] = {}
    found = []
    for entry in entries:
        # shlex is slow, and all but the end of most commands is the same.
        head, _, tail = entry["command"].rpartition(" -o ")
        if head not in words:
            words[head] = shlex.split(head)[1:]
        command = Command([*words[head], "-o", *shlex.split(tail)]).without_unused(macros)
        # Older branches have make put each file's name into a -D, and then no two files share their flags.
        if is_suited(command) and "$(" not in head and os.path.exists(command.source):
            found.append((entry["directory"], command))
    return found


def _openings_of(folder: str, command: Command) -> list[_Opening]:
    """Longest first."""
    setting, includes = (folder, " ".join(command.flags)), opening_includes(command.source)
    return [(setting, tuple(includes[:length])) for length in range(len(includes), 0, -1)]
