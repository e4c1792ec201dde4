"""Builds the wheel in the build tree, by the shortest path that gives what upstream's whole script would.

In this order: the last wheel, with the stages that an edit reaches repeated; a wheel from the cache; upstream's script,
less the stages whose inputs have not changed. If that fails through no fault of the sources: the plain script.
"""

import json
import os
import re
import shutil
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TypedDict

from build_folder import NOTES, BuildFolder
from common import editor_links, wheel_file
from options import Options, read_options
from upstream_script import Handed, SourceError, UpstreamScript, flags_for
from upstream_tools import Tools, states_for

from npubuild.api import Problem, build_tree_for, empty_folder, msg, remove, sha256_of, step, store, write_atomically
from npubuild.cache.stage_results import StageCache
from npubuild.core.contents import File
from npubuild.stages import record
from npubuild.stages.record import Record, Summary
from npubuild.stages.repeat import NeedsScript, Repeater
from npubuild.stages.reuse import Stages, key_of, key_of_entry
from npubuild.stages.states import READ, StatesBeforeBuild
from npubuild.stages.watch import Call

_DEV_LABEL = "dev"
_STUB = re.compile(r"third_party/(acl|op-plugin/.*)/libs/[^/]+\.so")


class LastWheel(TypedDict):
    name: str
    sha256: str
    key: str
    debug_files: list[str]
    # None if some of what its build read is not known.
    summary: Summary | None
    # Where the editor and gdb have been led.
    checkout: str


class _Stamp(TypedDict):
    """The commit and its date as the script last saw them, and the commit that the last wheel is named after."""

    commit: str
    epoch: str
    named: str


class _LastScript(TypedDict):
    """The run of the script whose results are in the build folder."""

    key: str
    handed: list[Handed]
    record: Record


class Build:
    def __init__(self, options: Options) -> None:
        self.options, work = options, options.work
        self.tree = build_tree_for(Path.cwd(), spare=work / "tree")
        self.folder = BuildFolder(self.tree, work)
        self.states = states_for(options, self.tree.root, self.tree.states_memory(self.tree.root))
        self.before = StatesBeforeBuild(self.states, self.tree.files)
        self.last = store.load_as(NOTES / "last-wheel.json", LastWheel)
        # The stubs that the wheel was linked to stay beside it, for a check of the import without CANN.
        self.wheels, self.stubs = work / "wheel", work / "stubs"
        self.cache = StageCache(options.stages or NOTES / "stages")
        self.commit = self.tree.origin["commits"].get(".", "")
        self.stamp = store.load_as(NOTES / "stamp.json", _Stamp) if options.dev else None
        if self.stamp:  # so that a new commit alone changes nothing
            os.environ["SOURCE_DATE_EPOCH"] = self.stamp["epoch"]
        self.epoch, self.compiler = int(os.environ["SOURCE_DATE_EPOCH"]), os.environ["CXX"]
        self.command = ["bash", "ci/build.sh", *flags_for(self.tree.root, options)]
        occasion = step.occasion()
        self.afresh = occasion["afresh"] or options.release
        # What decides a stage's result without being seen: this recipe, and what its wrappers stand for.
        behind_wrappers = self.states.of_text(f"{options.cmake} {os.environ['CC']} {self.compiler} {options.gcc_home}")
        unseen = [occasion["inputs"].get("script"), options.gcc_identity, behind_wrappers]
        self.salt, self.exact_salt = [*unseen, options.dev], [*unseen, False]
        script = Call(self.command, str(self.tree.root), dict(os.environ))
        self.key = key_of(self.states, script, [self.salt, options.local_version])
        self.wheel_key = key_of(self.states, script, [self.key, options.debug_files])
        self.tools: Tools | None = None
        self.is_as_left = False

    def run(self) -> None:
        started = time.monotonic()
        try:
            wheel, summary = self.shortest_path()
        finally:
            self.finish_compiling()
            step.measured(upstream_seconds=time.monotonic() - started)
        for other in self.wheels.glob("torch_npu*.whl"):
            if other != wheel:
                remove(other)
        with ThreadPoolExecutor(2) as meanwhile:
            sha256 = meanwhile.submit(sha256_of, wheel)
            shared = meanwhile.submit(self.share, wheel, summary)
            self.tell_inputs(summary)
            self.note_wheel(wheel, sha256.result(), summary)
            shared.result()
        step.made(wheel)
        step.watch(wheel)
        step.publish(wheel=wheel, sha256=sha256.result())

    def note_wheel(self, wheel: Path, sha256: str, summary: Summary | None) -> None:
        made = LastWheel(
            name=wheel.name,
            sha256=sha256,
            key=self.key,
            debug_files=self.options.debug_files,
            summary=summary,
            checkout=self.tree.checkouts_text,
        )
        store.save(NOTES / "last-wheel.json", made, indent=None)

    def tell_inputs(self, summary: Summary | None) -> None:
        if summary:
            step.saw(summary["inputs"], self.states.products, is_checked=not self.tools)
        else:
            known = record.inputs_from(self.begin().launcher.objects.seen_by(), self.before)
            step.saw(known | self.before.of_all_sources(), self.states.products)

    def shortest_path(self) -> tuple[Path, Summary | None]:
        try:
            return self.update_last_wheel()
        except SourceError:
            raise
        except Exception as reason:
            if not isinstance(reason, NeedsScript):
                step.report_error(reason)
            if cached := self.wheel_from_the_cache():
                return cached
            print(f"running upstream's script: {reason}")
        remove(NOTES / "last-script.json")
        tools = self.begin()
        tools.launcher.commit = self.commit[:7]
        stages = Stages(tools.launcher.watcher, self.salt, self.cache, not self.afresh, self.exact_salt)
        script = UpstreamScript(self.options, self.tree, tools, stages, self.cache)
        try:
            return self.run_script(script, stages)
        except SourceError:
            raise
        except Exception as failure:
            if not isinstance(failure, Problem | OSError):
                step.report_error(failure)
            warning = msg("npubuild's own way of building has failed ({0}), so upstream's script runs plainly", failure)
            step.warn(warning)
        self.folder.make_clean()
        script.run_plainly(self.command)
        remove(NOTES / "stamp.json")
        return self.repack(self.upstreams_wheel()), None

    @cached_property
    def last_wheel(self) -> Path | None:
        """If it is still whole."""
        if not self.last:
            return None
        wheel = self.wheels / self.last["name"]
        return wheel if wheel.is_file() and sha256_of(wheel) == self.last["sha256"] else None

    def update_last_wheel(self) -> tuple[Path, Summary]:
        if self.afresh:
            raise NeedsScript("a release or `forget` reuses nothing")
        if not self.last or not self.last["summary"] or not self.last_wheel:
            raise NeedsScript("there is no finished build to go on from")
        if self.last["key"] != self.key:
            raise NeedsScript("a tool, a setting or the commit's date has changed")
        summary = self.last["summary"]
        changed = set(self.before.differing(summary["inputs"]))
        if self.stamp and (head := self.head) in changed:
            changed.remove(head)
            summary["inputs"][head] = self.before.of(head)
        if record.are_only_copied(changed, summary) and self.last["debug_files"] == self.options.debug_files:
            step.note(msg("only files that go into the wheel as they are have changed: nothing is compiled"))
            members = record.members_from(changed, summary["members"], self.states)
            summary["inputs"] |= {name: self.before.of(name) for name in changed}
        else:
            members, summary = self.repeat_stages(changed)
        if any(".dist-info/" in name for name in members):  # a label may have given that folder another name
            raise NeedsScript("the wheel's metadata has changed")
        step.begin_stage(msg("pack"))
        if not self.stamp or self.stamp["named"] == self.commit:
            wheel_file.update(self.last_wheel, self.epoch, members, self.options.dev)
            return self.last_wheel, summary
        wheel = wheel_file.with_commit(self.last_wheel, self.epoch, members, self.stamp["named"], self.commit)
        remove(NOTES / "last-wheel.json")
        self.note_stamp(self.stamp["commit"])
        return wheel, summary

    @property
    def head(self) -> str:
        """The observation of the commit."""
        return f"{READ}{self.states.tree_name}.git/HEAD"

    def note_stamp(self, built_at: str) -> None:
        store.save(NOTES / "stamp.json", _Stamp(commit=built_at, epoch=str(self.epoch), named=self.commit))

    def repeat_stages(self, changed: set[str]) -> tuple[dict[str, bytes], Summary]:
        """Returns the wheel's new members."""
        last = store.load_as(NOTES / "last-script.json", _LastScript)
        if not last or last["key"] != self.key:
            raise NeedsScript("the build folder does not hold the last wheel's libraries")
        earlier, tools = last["record"], self.begin()
        if not self.is_as_left:
            raise NeedsScript("the build tree is not as the last build left it")
        if self.stamp and self.head in earlier["left"]:
            earlier["left"][self.head] = self.states.of(self.head)
        stages = Repeater(tools.launcher.watcher, self.salt, earlier, changed)
        step.note(msg("no edit reaches upstream's script: skipping the generators and the configure"))
        script = UpstreamScript(self.options, self.tree, tools, stages, self.cache)
        for handed in last["handed"]:
            script.repeat(handed)
        stages.require_the_same_end()
        rebuilt = [name for name in earlier["left"] if stages.has_changed(name)]
        members = record.members_from([*changed, *rebuilt], earlier["members"], self.states)
        remove(NOTES / "last-wheel.json")  # it must never stand beside the record of another build
        now = record.after_repeating(earlier, stages.results, self.states)
        summary = self.keep_record(script, now)
        if not summary:
            raise NeedsScript("a stage could not be watched")
        self.keep_stubs(name.removeprefix(f"R{self.states.tree_name}") for name in now["left"])
        return members, summary

    def run_script(self, script: UpstreamScript, stages: Stages) -> tuple[Path, Summary | None]:
        self.folder.make_clean()
        done = script.run(self.command)
        packed = self.upstreams_wheel()
        wheel, objects = self.repack(packed), self.begin().launcher.objects
        remove(NOTES / "last-wheel.json")
        self.note_stamp(self.commit)
        objects.drop_unused()
        return wheel, self.keep_record(script, record.of_script(done, packed, stages.results, objects, self.states))

    def keep_record(self, script: UpstreamScript, now: Record) -> Summary | None:
        objects = self.begin().launcher.objects
        remove(NOTES / "last-script.json")
        if blind := record.blind_spot(now, objects):
            step.note(msg("not all that the build reads can be seen ({0}), so any edit runs upstream's script", blind))
            return None
        if script.has_led_make and record.can_go_on_from(objects, self.states):
            store.save(NOTES / "last-script.json", _LastScript(key=self.key, handed=script.handed, record=now), None)
        return record.summary_of(now, objects, self.before)

    def upstreams_wheel(self) -> Path:
        wheels = list(self.tree.root.glob("dist/*.whl"))
        if len(wheels) != 1:
            fix = msg("Its output above should say why.")
            raise Problem(msg("ci/build.sh left {0} wheels in dist/", len(wheels)), fix=fix)
        return wheels[0]

    def repack(self, packed: Path) -> Path:
        step.begin_stage(msg("pack"))
        output = self.folder.output()
        self.tree.put_back(name for name, content in output.items() if not content)  # other recipes may read them
        self.keep_stubs(output)
        labels = [] if self.options.local_version in ("", "none") else [self.options.local_version]
        if self.options.dev:
            labels.append(_DEV_LABEL)
        earlier = None if self.afresh else self.last_wheel
        return wheel_file.repack(packed, self.wheels, self.epoch, earlier, ".".join(labels), self.options.dev)

    def keep_stubs(self, among: Iterable[str]) -> None:
        empty_folder(self.stubs)
        for name in filter(_STUB.fullmatch, among):
            shutil.copy(self.tree.root / name, self.stubs)

    def share(self, wheel: Path, summary: Summary | None) -> None:
        if summary and self.options.stages and not self.options.dev:
            files = {
                f"{path.parent.name}/{path.name}": File(path.read_bytes()) for path in [wheel, *self.stubs.glob("*.so")]
            }
            files["members.json"] = File(json.dumps(summary["members"]).encode())
            self.cache.keep("wheel", key_of_entry(self.wheel_key, summary["inputs"]), files, summary["inputs"])

    def wheel_from_the_cache(self) -> tuple[Path, Summary] | None:
        entry = None if self.afresh else self.cache.search("wheel", self.wheel_key, self.before.all_hold)
        if entry is None:
            return None
        step.note(msg("the cache has the wheel of these sources"))
        for name in ("last-wheel.json", "last-script.json", "stamp.json"):
            remove(NOTES / name)
        members = json.loads(entry.files.pop("members.json").data)
        empty_folder(self.stubs)
        for name, file in entry.files.items():
            write_atomically(self.options.work / name, file.data)
        return self.options.work / next(iter(entry.files)), Summary(inputs=entry.assumes, members=members)

    def begin(self) -> Tools:
        """Readies the tree and the compilers, which an edit of Python files needs neither of."""
        if not self.tools:
            self.is_as_left = self.folder.begin()
            self.tools = Tools(
                self.options, self.tree.root, self.states, self.stamp["commit"] if self.stamp else self.commit
            )
            self.tools.put_on_path()
        return self.tools

    def finish_compiling(self) -> None:
        """Also after a failure, when an editor is needed most."""
        if self.tools:
            step.measured(**self.tools.launcher.figures())
            self.folder.end()
        else:
            step.measured(compiles=0, cache_hits=0, headers=0, with_header=0)
        self.states.remember()
        is_elsewhere = not self.last or self.last["checkout"] != self.tree.checkouts_text
        editor_links.lead_to_checkout(self.tree, NOTES.parent, self.options.work, self.compiler, is_elsewhere)
        if is_elsewhere or not (self.options.work / "debugger").exists():
            editor_links.set_up_gdb(self.tree, self.options.work)


if __name__ == "__main__":
    Build(read_options()).run()
