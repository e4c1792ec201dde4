"""Puts the objects in place that need no compile, and tells which do."""

from collections.abc import Mapping, Sequence

from npubuild import step
from npubuild.compile import unity
from npubuild.compile.keeping import Candidate
from npubuild.compile.launcher import Launcher
from npubuild.compile.targets import Unit
from npubuild.core import msg

# A build with fewer files than this is not worth a remark.
_MANY = 10


class Missing:
    def __init__(self, launcher: Launcher, units: Mapping[str, Unit]) -> None:
        """`units` are all of the build, by their keys."""
        self._launcher, self._units = launcher, units
        self._objects, self._compiler, self._keeper = launcher.objects, launcher.compiler, launcher.keeper
        self._is_dev, self._kept = launcher.is_dev, set[str]()

    def among(self, units: Sequence[Unit]) -> list[Unit]:
        if not units:
            return []
        missing = {self._compiler.key_of(unit.call): unit for unit in units}
        exact = {key: self._compiler.exact_key_of(unit.call) for key, unit in missing.items() if self._is_dev}
        stale = self._objects.stale_rows(units[0].call.env, [*missing, *exact.values()])
        # Its own come first: those that were compiled as one file serve all together, or not at all.
        for keys in ({key: key for key in missing}, exact):
            for key, known in keys.items():
                self._objects.spare(known)
                if key in missing and self._objects.restore(known, self._stamps(missing[key]), stale, self._units):
                    del missing[key]
        if self._is_dev:
            self._keep(self._own_candidates(missing), {key: key for key in missing}, missing, stale)
            others = [Candidate([exact[key]], unit.call) for key, unit in missing.items()]
            self._keep(others, {known: key for key, known in exact.items()}, missing, stale)
        return list(missing.values())

    def say_why_so_many(self, units: Sequence[Unit]) -> None:
        """When they are about to be compiled."""
        if self._is_dev or len(units) < max(_MANY, len(self._units) / 2):
            return
        keys = [self._compiler.key_of(unit.call) for unit in units]
        cause = self._keeper.main_cause(keys, self._objects.stale_rows(units[0].call.env, keys))
        if not cause:
            return
        why = msg("{0} of {1} files must be compiled, since {2} has changed", len(units), len(self._units), cause[0])
        if cause[1]:
            step.warn(msg("{0}. Only its declarations differ, so build_type=dev would compile just their users", why))
        else:
            step.note(why)

    def _stamps(self, unit: Unit) -> str:
        return self._compiler.stamps_of(unit.call)

    def _own_candidates(self, missing: Mapping[str, Unit]) -> list[Candidate]:
        found = []
        for key in missing:
            keys = self._objects.together_with(key)
            if keys[:1] == [key] and all(
                each in missing and self._objects.together_with(each) == keys for each in keys
            ):
                found.append(Candidate(keys, unity.call_for([missing[each] for each in keys], self._launcher.build)))
        return found

    def _keep(self, candidates: list[Candidate], keys: Mapping[str, str], missing: dict[str, Unit], stale: int) -> None:
        """`keys` leads from a stored object's key to that in `missing`."""
        kept = []
        for candidate in self._keeper.unreached(candidates, stale):
            stamps = [self._stamps(missing[keys[known]]) for known in candidate.keys]
            pairs = zip(candidate.keys, stamps, strict=True)
            if all(self._objects.restore_outdated(known, stamp, stale, self._units) for known, stamp in pairs):
                kept += [keys[known] for known in candidate.keys]
        for key in kept:
            del missing[key]
        if new := set(kept) - self._kept:
            print(f"kept {len(new)} object(s), which name no changed declaration", flush=True)
            self._kept |= new
