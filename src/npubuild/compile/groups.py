"""Which files share their opening includes, and so can share a precompiled header."""

import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from npubuild.compile.command import Command
from npubuild.compile.database import object_of, read_database

MIN_GROUP = 10
_SKIPPED = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|//[^\n\\]*\n|/\*.*?\*/)*", re.DOTALL)
_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*("[^"\n]+"|<[^>\n]+>)')
# Another forced include would come first; debug data records that a header was precompiled.
_UNSUITED = re.compile(r"-(include|imacros|x|I-|g(?!0|no-)|flto|fprofile|-coverage)|@")


@dataclass(eq=False)
class Group:
    # The folder and the flags of its members.
    setting: tuple[str, str]
    includes: tuple[str, ...]
    # How many members had no object when the first one was compiled, and how many have asked for the header since.
    unbuilt: int = 0
    asked: int = 0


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


def find_groups(build: Path) -> dict[str, Group]:
    """Gives each source the longest run of opening includes that enough sources with its flags share."""
    entries = [entry for entry in read_database(build) if os.path.exists(entry["file"])]
    openings = {}
    for entry in entries:
        setting = (entry["directory"], entry["command"].rpartition(" -o ")[0])
        includes = opening_includes(entry["file"])
        openings[entry["file"]] = [(setting, tuple(includes[:length])) for length in range(len(includes), 0, -1)]
    sharing = Counter(opening for own in openings.values() for opening in own)
    groups: dict[object, Group] = {}
    members = {}
    for entry in entries:
        longest = next((opening for opening in openings[entry["file"]] if sharing[opening] >= MIN_GROUP), None)
        if longest:
            members[entry["file"]] = groups.setdefault(longest, Group(*longest))
            members[entry["file"]].unbuilt += not object_of(entry).exists()
    return members
