"""What a whole run of a script has seen, and where the files that it only copied have gone in its archive."""

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypedDict

from npubuild.core import msg
from npubuild.stages.events import COPY, NEW, PACKED, REPLACED, Event
from npubuild.stages.objects import Objects
from npubuild.stages.reuse import Result
from npubuild.stages.states import READ, VARIABLE, Seen, States, StatesBeforeBuild
from npubuild.stages.trace import explained
from npubuild.stages.watch import Watched

# For each file that is only copied, by its observation, its members in the archive.
Members = dict[str, list[str]]


class Record(TypedDict):
    stages: dict[str, Result]
    # The script itself, without its stages and without the reads that only copy.
    script: Result
    members: Members
    # How the build left the files in its tree that a stage has read or written.
    left: Seen


class Summary(TypedDict):
    # All that the build depends on, as a build from nothing would find it.
    inputs: Seen
    # Only of the files that nothing else reads or writes.
    members: Members


def of_script(done: Watched, archive: Path, stages: dict[str, Result], objects: Objects, states: States) -> Record:
    copies = follow_copies(done.events, states.portable(str(archive)), _used_by(stages, objects))
    saw = {name: state for name, state in done.trace.saw.items() if name[0] != READ}
    saw |= {READ + path: done.trace.saw.get(READ + path) or states.of(READ + path) for path in copies.read}
    script = Result(name=msg("the script"), saw=saw, made={}, may_repeat=False, blind=done.trace.blind)
    members = {READ + path: names for path, names in copies.members.items()}
    for result in stages.values():
        if not _finds_the_same(result["saw"].keys() - result["made"].keys(), result["saw"], states):
            result["may_repeat"] = False
    return after_repeating(Record(stages={}, script=script, members=members, left={}), stages, states)


def _finds_the_same(names: Iterable[str], saw: Seen, states: States) -> bool:
    """Whether the files that a stage read in the tree have stayed so for the rest of the build."""
    return all(states.holds(name, saw[name]) for name in names if name[0] == READ and states.is_in_tree(name[1:]))


def can_go_on_from(objects: Objects, states: States) -> bool:
    """Not if the script has changed a header after the compiles. A compile without the script would see that."""
    return states.all_hold({name: state for name, state in objects.seen_by().items() if states.is_in_tree(name[1:])})


def inputs_from(seen: Seen, before: StatesBeforeBuild) -> Seen:
    is_in_tree = before.on_disk.is_in_tree
    return {name: before.of(name) if is_in_tree(name[1:]) else seen[name] for name in seen if name[0] != VARIABLE}


def after_repeating(earlier: Record, stages: dict[str, Result], states: States) -> Record:
    names = {name for result in (earlier["script"], *stages.values()) for name in (*result["saw"], *result["made"])}
    left = {name: states.of(name) for name in names if name[0] == READ and states.is_in_tree(name[1:])}
    return Record(stages=stages, script=earlier["script"], members=earlier["members"], left=left)


def blind_spot(record: Record, objects: Objects) -> str:
    """Why some of what the build has read is not known, if that is so."""
    for result in (record["script"], *record["stages"].values()):
        if result["blind"]:
            return f"{result['name']}: {result['blind']}"
    return objects.blind


def summary_of(record: Record, objects: Objects, before: StatesBeforeBuild) -> Summary:
    seen: Seen = {}
    # Where two disagree, a file has changed during the build. The earlier state then shows that.
    for saw in reversed(
        [*(each["saw"] for each in record["stages"].values()), objects.seen_by(), record["script"]["saw"]]
    ):
        seen |= saw
    used = seen.keys() | {name for result in record["stages"].values() for name in result["made"]}
    members = {name: places for name, places in record["members"].items() if name not in used}
    inputs = inputs_from(seen, before) | {name: before.of(name) for name in members}
    return Summary(inputs=dict(sorted(inputs.items())), members=members)  # each later build makes a key of them


def are_only_copied(changed: Collection[str], summary: Summary) -> bool:
    return all(name in summary["members"] for name in changed)


def members_from(changed: Iterable[str], members: Members, states: States) -> dict[str, bytes]:
    """The new content of each member that is a copy of one of these files."""
    found: dict[str, bytes] = {}
    for name in filter(members.__contains__, changed):
        found |= dict.fromkeys(members[name], Path(states.local(name[1:])).read_bytes())
    return found


def _used_by(stages: Mapping[str, Result], objects: Objects) -> set[str]:
    return {*objects.seen_by(), *(name for result in stages.values() for name in (*result["saw"], *result["made"]))}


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
