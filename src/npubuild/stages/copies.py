"""Follows files through a script that copies them about and packs them into a zip file."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from npubuild.stages.events import COPY, NEW, PACKED, REPLACED, Event
from npubuild.stages.states import READ
from npubuild.stages.trace import explained

# The origin of a file that the script has written itself.
_OWN = ""


class Copies(NamedTuple):
    # For each file that was only copied, its members in the archive. There may be none.
    members: dict[str, list[str]]
    # The files whose content the script has used in any other way.
    read: set[str]


def follow_copies(events: Sequence[Event], archive: str, used_by_others: Container[str]) -> Copies:
    """`used_by_others` are the files that other commands have read or written, each as an observation."""
    origins: dict[str, str] = {}
    about_to_copy: dict[str, str] = {}
    members: dict[str, list[str]] = {}
    read = set[str]()
    for letter, path, more in explained(events):
        origin = origins.get(path, path)
        if letter == COPY:
            about_to_copy[path] = origins.get(more[0], more[0])
        elif letter in (REPLACED, NEW):
            origins[path] = about_to_copy.pop(path, _OWN)
            members.setdefault(origins[path], [])
            if READ + path in used_by_others:
                read.add(origins[path])
        elif letter == PACKED and more[0] == archive:
            members.setdefault(origin, []).append(more[1])
        elif letter == READ and path == archive:  # it may have been rewritten
            read.update(members)
        elif letter in (READ, PACKED):
            read.add(origin)
    only_copied = {origin: names for origin, names in members.items() if origin != _OWN and origin not in read}
    return Copies(only_copied, read - {_OWN})
