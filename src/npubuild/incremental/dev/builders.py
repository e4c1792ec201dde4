"""Extends `ObjectBuilder` for each policy: a default build advises dev, and a dev build keeps, joins and splits."""

import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from npubuild import step
from npubuild.core import msg
from npubuild.incremental.dev import unity
from npubuild.incremental.dev.keeping import Candidate, Keeper
from npubuild.incremental.dev.parts import parts_of
from npubuild.incremental.objects.arguments import DEBUG_FLAGS, CompilerArguments, Unit
from npubuild.incremental.objects.builder import ObjectBuilder, files_in
from npubuild.incremental.objects.compiler import Compiled
from npubuild.incremental.tracing.observations import Access, read_of
from npubuild.incremental.tracing.trace import Trace
from npubuild.incremental.tracing.watcher import run_untraced

# A rebuild of fewer files than this needs no explanation.
_MANY_FILES = 10


class DefaultBuilder(ObjectBuilder):
    @cached_property
    def _keeper(self) -> Keeper:
        return Keeper(self.table, self._disk, self.jobs)

    def finish(self) -> None:
        super().finish()
        self._keeper.save_sources()

    def _before_compiling(self, units: Sequence[Unit]) -> None:
        """Say why most files must be compiled, and whether a dev build would avoid that."""
        if len(units) < max(_MANY_FILES, len(self._planned) / 2):
            return
        by_key = self._by_key(units)
        if cause := self._keeper.main_cause(list(by_key), self._stale_bits(by_key)):
            path, only_declarations = cause
            why = msg("{0} of {1} files must be compiled, since {2} has changed", len(units), len(self._planned), path)
            if only_declarations:
                step.warn(
                    msg("{0}. Only its declarations differ, so build_type=dev would compile just their users", why)
                )
            else:
                step.note(why)


class DevBuilder(DefaultBuilder):
    def plan(self, units: Iterable[Unit], last_seconds: Mapping[Path, float]) -> None:
        super().plan(units, last_seconds)
        self._logged_as_kept = set[str]()
        # A file that is being edited stays out of the batches, so that its next edit costs only itself.
        inputs = dict(self.table.rows_of([*self._planned, *map(self._default_key, self._planned.values())]))
        self._unbatched_sources = set[Path]()
        for unit in self._planned.values():
            source = read_of(self._disk.relative(str(unit.source)))
            is_edited = source in inputs and not self._disk.matches(source, inputs[source])
            if is_edited or unit.invocation.argv[-len(DEBUG_FLAGS) :] == DEBUG_FLAGS:
                self._unbatched_sources.add(unit.source)

    def _default_key(self, unit: Unit) -> str:
        """Return the key of the default build's object, which a dev build may reuse."""
        return self.compiler.key_of(unit.invocation, with_extra_flags=False)

    def _restore(self, units: Mapping[str, Unit]) -> dict[str, str]:
        """Restore the default build's objects too, and then the stale objects that the changes cannot affect."""
        restored = super()._restore(units)
        own_keys = {self._default_key(unit): key for key, unit in units.items()}
        self.table.retain(own_keys)  # for the way back to a default build
        defaults = {entry: units[key] for entry, key in own_keys.items() if key not in restored}
        restored |= {own_keys[entry]: entry for entry in super()._restore(defaults)}

        missing = {key: unit for key, unit in units.items() if key not in restored}
        restored |= {key: key for key in self._keep(self._own_candidates(missing), missing)}
        defaults = {entry: units[key] for entry, key in own_keys.items() if key not in restored}
        candidates = [Candidate([entry], unit) for entry, unit in defaults.items()]
        return restored | {own_keys[entry]: entry for entry in self._keep(candidates, defaults)}

    def _own_candidates(self, missing: Mapping[str, Unit]) -> list[Candidate]:
        """List the stale dev objects. A batch can only be kept as a whole."""
        entries, found = self.table.entries, []
        batches = {key: entries[key].batch or [key] for key in missing if key in entries}
        for key, batch in batches.items():
            if batch[0] == key and all(batches.get(each) == batch for each in batch):
                found.append(Candidate(batch, unity.join([missing[each] for each in batch], self.build)))
        return found

    def _keep(self, candidates: Sequence[Candidate], units: Mapping[str, Unit]) -> list[str]:
        stale, kept = self._stale_bits(units), list[str]()
        for keys, _ in self._keeper.unaffected(candidates, stale):
            commit_texts = {key: self.compiler.commit_text(units[key].invocation) for key in keys}
            if all(self.table.restore_stale(key, commit_texts[key], stale, self._planned) for key in keys):
                kept += keys
        if self._planned and (new := set(kept) - self._logged_as_kept):
            print(f"kept {len(new)} object(s), which name no changed declaration", flush=True)
            self._logged_as_kept |= new
        return kept

    def _get_missing(self, units: list[Unit]) -> bytes | None:
        """Compile neighbours in batches, and large generated sources in parts."""
        split, whole = list[tuple[Unit, list[Unit]]](), list[Unit]()
        for unit in units:
            # A person's own file is never split, so that it has its true line numbers in every message.
            is_generated = (
                os.path.relpath(unit.source, self.build.parent) not in self._sources and unit.source.is_file()
            )
            if is_generated and (parts := parts_of(unit, self.build / "npubuild/parts")):
                split.append((unit, parts))
            else:
                whole.append(unit)
        batches = unity.batches(whole, self._unbatched_sources, self.jobs) if whole else []
        missing_parts = self._missing([part for _, parts in split for part in parts])
        failure = super()._get_missing([unity.join(batch, self.build) for batch in batches] + missing_parts)
        if failure is None:
            return super()._get_missing([unit for unit, parts in split if not self._link_parts(unit, parts)])
        if any(os.fsencode(unit.source) in failure for unit, _ in split):  # only the whole file has the right lines
            return super()._get_missing(self._missing(units))
        return failure

    def _link_parts(self, unit: Unit, parts: Sequence[Unit]) -> bool:
        """Link the objects of a source's parts into one. Tell whether that has worked."""
        table, disk, keys = self.table, self._disk, list(self._by_key(parts))
        unit.object.unlink(missing_ok=True)
        if table.untraced or any(key not in table.entries or table.entries[key].commit_text for key in keys):
            return False
        argv = [
            unit.invocation.argv[0],
            "-r",
            "-nostdlib",
            "-o",
            str(unit.object),
            *(str(each.object) for each in parts),
        ]
        if run_untraced(unit.invocation._replace(argv=argv)).status:
            return False
        rows = [*table.rows_of(keys), (read_of(disk.relative(str(unit.source.resolve()))), "")]
        inputs = {each: state if each.access is Access.VARIABLE else disk.state_of(each) for each, state in rows}
        key = self.compiler.key_of(unit.invocation)
        table.add(key, Trace(inputs, {disk.relative(str(unit.object.resolve())): ""}), "")
        table.entries[key].parts, table.is_saved = keys, False
        return True

    def _before_compiling(self, units: Sequence[Unit]) -> None:
        if self.compiler.headers and units:
            self.compiler.headers.expect(files_in([unit])[0].invocation for unit in units)

    def _retries_for(self, failed: Unit, output: bytes) -> list[Unit]:
        if not failed.members or self.compiler.stopping.is_set():
            return []
        print(f"{failed.members[0].source.name} and {len(failed.members) - 1} more do not compile as one file")
        return [unity.join(batch, self.build) for batch in unity.after_failure(failed.members, output)]

    def _add_to_table(self, unit: Unit, compiled: Compiled) -> None:
        """Add each source of a batch. The first object has the code of all, and the link gets empty other ones."""
        if not unit.members:
            super()._add_to_table(unit, compiled)
            return
        (first, *others), trace = unit.members, compiled.run.trace
        empty = others[0].object.with_suffix(".empty")
        argv = [*CompilerArguments(first.invocation.argv).flags, "-c", "-x", "c++", os.devnull, "-o", str(empty)]
        run_untraced(first.invocation._replace(argv=argv))
        members = self._by_key(unit.members)
        for key, member in members.items():
            outputs = trace.outputs
            if member is not first:
                member.object.unlink(missing_ok=True)
                shutil.copyfile(empty, member.object)
                outputs = {self._disk.relative(str(member.object.resolve())): ""}
            commit_text = self.compiler.commit_text(member.invocation) if compiled.uses_commit else ""
            self.table.add(key, Trace(trace.inputs, outputs, untraced=trace.untraced), commit_text, list(members))
        empty.unlink()
