"""Builds the wheel in the build tree, by the shortest path that gives what upstream's whole script would.

In this order: the last wheel with the edits put in; a wheel from the cache; upstream's script, less the stages whose
inputs have not changed.
"""

import os
import re
import shutil
import time
from functools import cached_property
from pathlib import Path
from typing import TypedDict

import signposts
import upstream_tools
from build_folder import NOTES, BuildFolder
from common import wheel_file
from increments import NeedsScript, increment_for
from library import Library
from options import Options, read_options
from stages import Stages
from upstream_script import UpstreamScript
from version_macro import macros_with_users

from npubuild.api import File, Launcher, build_tree_for, empty_folder, remove, sha256_of, step, store, write_atomically

_DEV_LABEL = "dev"
_STUB = re.compile(r"third_party/(acl|op-plugin/.*)/libs/[^/]+\.so")


class LastWheel(TypedDict):
    name: str
    sha256: str
    sources: dict[str, str]
    setup: str
    commit: str
    generators: str
    debug_files: list[str]
    # False if it came from the cache, or if the script has begun another.
    is_from_the_folder: bool
    # Where the editor and gdb have been led.
    checkout: str


class Build:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.tree = build_tree_for(Path.cwd(), spare=options.work / "tree")
        self._file = NOTES / "wheel.json"
        self.last = store.load_as(self._file, LastWheel)
        self.folder = BuildFolder(options, self.tree)
        self.stages = Stages(options, self.tree, self.folder.look_outside())
        # The stubs that the wheel was linked to stay beside it, for a check of the import without CANN.
        self.wheels, self.stubs = options.work / "wheel", options.work / "stubs"
        self.compiler = os.environ["CXX"]
        self.launcher: Launcher | None = None
        self.is_tree_as_left = True

    def run(self) -> None:
        started = time.monotonic()
        try:
            wheel, is_from_the_folder = self.shortest_path()
        finally:
            self.finish_compiling()
            step.measured(upstream_seconds=time.monotonic() - started)
        for other in self.wheels.iterdir():
            if other != wheel:
                remove(other)
        stages = self.stages
        made = LastWheel(
            name=wheel.name,
            sha256=sha256_of(wheel),
            sources=stages.sources,
            setup=stages.setup,
            commit=stages.commit,
            generators=stages.keys["generators"],
            debug_files=self.options.debug_files,
            is_from_the_folder=is_from_the_folder,
            checkout=self.tree.origin["checkout"],
        )
        store.save(self._file, made, indent=None)
        if stages.are_shared:
            results = [wheel, *self.stubs.glob("*")]
            stages.keep("wheel", {f"{path.parent.name}/{path.name}": File(path.read_bytes()) for path in results})
        step.made(wheel)
        step.watch(wheel)
        step.publish(wheel=wheel, sha256=made["sha256"])

    def shortest_path(self) -> tuple[Path, bool]:
        """The wheel, and whether the build folder holds its libraries."""
        try:
            last = self.wheel_to_go_on_from()
            return self.update(last), last["is_from_the_folder"]
        except NeedsScript as reason:
            if cached := self.stages.find("wheel"):
                step.note("the cache has the wheel of these sources")
                empty_folder(self.stubs)
                for name, file in cached.items():
                    write_atomically(self.options.work / name, file.data)
                return self.options.work / next(iter(cached)), False
            print(f"running upstream's script: {reason}")
        return self.run_script(), True

    def wheel_to_go_on_from(self) -> LastWheel:
        last, stages = self.last, self.stages
        if not last or not self.last_wheel:
            raise NeedsScript("there is no finished build to go on from")
        if stages.afresh:
            raise NeedsScript("it was asked to build again")
        if last["setup"] != stages.setup:
            raise NeedsScript("a tool, a Python package or a setting has changed")
        if last["commit"] != stages.commit:
            raise NeedsScript("the commit has changed")
        if last["generators"] != stages.keys["generators"]:
            raise NeedsScript("the generators' inputs have changed")
        return last

    @cached_property
    def last_wheel(self) -> Path | None:
        """If it is still whole."""
        if not self.last:
            return None
        wheel = self.wheels / self.last["name"]
        return wheel if wheel.is_file() and sha256_of(wheel) == self.last["sha256"] else None

    def update(self, last: LastWheel) -> Path:
        wheel = self.wheels / last["name"]
        members, has_cxx = increment_for(self.tree, self.stages, last["sources"], wheel)
        if has_cxx or last["debug_files"] != self.options.debug_files:
            if not last["is_from_the_folder"]:
                raise NeedsScript("the build folder does not hold the last wheel's libraries")
            library = self.library
            if not self.is_tree_as_left:
                raise NeedsScript("the build tree is not as the last build left it")
            step.note("only C++ and Python files changed: skipping the generators and torchair")
            members |= library.update(wheel)
        elif members:
            step.note("only Python files changed: nothing is compiled")
        step.begin_stage("pack")
        wheel_file.update(wheel, self.stages.epoch, members)
        return wheel

    def run_script(self) -> Path:
        self.leave_the_last_wheel_behind()
        packed = UpstreamScript(self.options, self.tree, self.stages, self.folder, self.library).run()
        step.begin_stage("pack")
        empty_folder(self.stubs)
        for name in filter(_STUB.fullmatch, self.folder.output()):
            shutil.copy(self.tree.root / name, self.stubs)
        labels = [] if self.options.local_version in ("", "none") else [self.options.local_version]
        if self.options.dev:
            labels.append(_DEV_LABEL)
        return wheel_file.repack(packed, self.wheels, self.stages.epoch, self.last_wheel, ".".join(labels))

    def leave_the_last_wheel_behind(self) -> None:
        if self.last:
            self.last["is_from_the_folder"] = False
            store.save(self._file, self.last, indent=None)

    @cached_property
    def library(self) -> Library:
        """Its first use readies the tree and the compilers, which an edit of Python files needs neither of."""
        self.is_tree_as_left = self.folder.begin(self.stages.sources)
        if not self.is_tree_as_left:
            self.leave_the_last_wheel_behind()
        macros = macros_with_users(self.tree, self.stages.sources, NOTES / "macros.json")
        ambiguous_headers = self.folder.state["ambiguous_headers"]
        self.launcher, jobs = upstream_tools.install(self.options, self.tree.root, macros, ambiguous_headers)
        return Library(self.options, self.tree, self.stages, self.folder, self.launcher, jobs)

    def finish_compiling(self) -> None:
        """Also after a failure, when an editor is needed most."""
        if self.launcher:
            step.measured(**self.launcher.figures())
            self.folder.end()
        else:
            step.measured(compiles=0, cache_hits=0, headers=0, with_header=0)
        is_elsewhere = not self.last or self.last["checkout"] != self.tree.origin["checkout"]
        signposts.lead_to_checkout(self.tree, self.options.work, self.compiler, is_elsewhere)


if __name__ == "__main__":
    Build(read_options()).run()
