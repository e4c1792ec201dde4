"""Finds the targets that `make` builds in a CMake build folder, their order, and their compile commands."""

import graphlib
import json
import os
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from npubuild.core.files import write_atomically
from npubuild.incremental.objects.arguments import CompilerArguments, Unit, split_plain_command, unit_of
from npubuild.incremental.tracing.watcher import Invocation

_FILE_API = ".cmake/api/v1"
_RULE = re.compile(r"^([^\s#][^:\n]*): (.+)$", re.MULTILINE)
_SUB_MAKE = re.compile(r"^true .*-f (\S+) (\S+)$", re.MULTILINE)


class CMakeTarget(NamedTuple):
    name: str
    # Such as CMakeFiles/library.dir. It holds the target's own makefile.
    folder: str
    # The prerequisites of each rule in that makefile.
    rules: dict[str, list[str]]
    # The names of the targets that must be made first.
    dependencies: set[str]

    @property
    def objects(self) -> list[str]:
        return [name for name in self.rules if name.startswith(f"{self.folder}/") and name.endswith(".o")]

    @property
    def generated_files(self) -> list[str]:
        """List the files that make writes before it compiles the target's sources."""
        return self.rules.get(f"{self.folder}/depend", [])


def ask_for_targets(build: Path) -> None:
    """Ask CMake's File API to describe the targets during the next configure."""
    write_atomically(build / _FILE_API / "query/codemodel-v2", "")


def has_targets(build: Path) -> bool:
    return any(build.glob(f"{_FILE_API}/reply/index-*.json"))


def read_targets(make: Invocation) -> dict[str, CMakeTarget]:
    """Return the targets of `make all` by name. Each comes after its dependencies."""
    reply = Path(make.cwd, _FILE_API, "reply")
    index = json.loads(max(reply.glob("index-*.json")).read_bytes())
    codemodel = json.loads((reply / index["reply"]["codemodel-v2"]["jsonFile"]).read_bytes())
    listed = codemodel["configurations"][0]["targets"]
    names, wanted, targets = (
        {each["id"]: each["name"] for each in listed},
        set(_folders_of(make, "Makefile", "all")),
        {},
    )
    for entry in listed:
        target = json.loads(os.fsdecode((reply / entry["jsonFile"]).read_bytes()))
        folder = os.path.normpath(f"{target['paths']['build']}/CMakeFiles/{target['name']}.dir")
        if folder in wanted:
            dependencies = {names[each["id"]] for each in target.get("dependencies", ()) if each["id"] in names}
            rules = _read_rules(Path(make.cwd, folder, "build.make"))
            targets[target["name"]] = CMakeTarget(target["name"], folder, rules, dependencies)
    _add_dependencies_by_path(list(targets.values()), make.cwd)
    order = graphlib.TopologicalSorter({name: sorted(targets[name].dependencies) for name in targets}).static_order()
    return {name: targets[name] for name in order if name in targets}


def _folders_of(make: Invocation, makefile: str, goal: str) -> Iterator[str]:
    """Ask make which targets a goal builds, since the File API does not say which belong to `all`."""
    for sub_makefile, sub_goal in _SUB_MAKE.findall(_dry_run(make, ["MAKE=true", "-f", makefile, goal])):
        if sub_makefile.endswith("/build.make"):
            yield os.path.dirname(sub_makefile)
        else:
            yield from _folders_of(make, sub_makefile, sub_goal)


def _dry_run(make: Invocation, arguments: Sequence[str]) -> str:
    argv = [*make.argv, "--dry-run", "--keep-going", *arguments]
    return os.fsdecode(subprocess.run(argv, cwd=make.cwd, env=make.env, capture_output=True).stdout)


def _read_rules(makefile: Path) -> dict[str, list[str]]:
    rules: dict[str, list[str]] = {}
    for name, prerequisites in _RULE.findall(os.fsdecode(makefile.read_bytes())):
        rules.setdefault(name, []).extend(prerequisites.split())
    return rules


def _add_dependencies_by_path(targets: Sequence[CMakeTarget], build: str) -> None:
    """Add the dependencies that CMake does not know: a target may link another one's library by its path."""
    producers = {}
    for target in targets:
        for product in target.rules.get(f"{target.folder}/build", ()):
            producers[os.path.normpath(os.path.join(build, product))] = target.name
    for target in targets:
        without_a_rule = {name for needed in target.rules.values() for name in needed} - target.rules.keys()
        paths = {os.path.normpath(os.path.join(build, name)) for name in without_a_rule}
        target.dependencies.update({producers[path] for path in paths & producers.keys()} - {target.name})


def units_of(target: CMakeTarget, make: Invocation, real_compilers: Mapping[str, list[str]]) -> list[Unit]:
    """Ask make how it would compile a target's objects. One that no compiler wrapper makes is left to make."""
    if not target.objects:
        return []
    options = ["-f", f"{target.folder}/build.make", f"--what-if={target.folder}/flags.make"]
    options += [f"--old-file={name}" for name in target.generated_files]
    units = []
    for line in _dry_run(make, [*options, *target.objects]).splitlines():
        before, _, command = line.rpartition(" && ")
        argv, cd = split_plain_command(command), split_plain_command(before) if before else ["cd", make.cwd]
        if argv and os.path.basename(argv[0]) == "ccache":
            del argv[0]
        if argv and argv[0] in real_compilers and len(cd) == 2 and cd[0] == "cd":
            argv = [*real_compilers[argv[0]], *argv[1:]]
            if CompilerArguments(argv).source:
                units.append(unit_of(Invocation(argv, cd[1], make.env)))
    return units
