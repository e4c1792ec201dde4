"""Builds the libraries and torchair in CMake's build folder."""

import fnmatch
import json
import os
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path

from build_folder import BuildFolder, State
from increments import NeedsScript
from options import Options
from stages import Stages

from npubuild.api import BuildTree, CMakeBuild, File, Launcher, Problem, digest_of, read_file, step, write_file


class Library:
    def __init__(
        self, options: Options, tree: BuildTree, stages: Stages, folder: BuildFolder, launcher: Launcher, jobs: int
    ) -> None:
        self._options, self._tree, self._stages, self._folder = options, tree, stages, folder
        self._launcher, self._jobs = launcher, jobs
        self._packages = folder.path / "packages"
        self._source_names = digest_of(sorted(name for name in stages.sources if name.endswith(".cpp")))

    def update(self, wheel: Path) -> dict[str, bytes]:
        """After an edit, without upstream's script. Returns the libraries, as members of the last `wheel`."""
        edited = self._folder.remove_stale_objects(self._stages)
        if not self._folder.extension_modules():
            raise NeedsScript("torch_npu._C must be built again")
        has_other_files = self._folder.state.get("linked_from") != self._source_names
        if has_other_files:
            step.begin_stage("configure")
            self._folder.remember(State(linked_from=""))
            step.run(["cmake", self._tree.root], self._folder.path)
        build = self._open()
        products = {name: self._packages / f"torch_npu/lib/lib{name}.so" for name in build.targets}
        products = {name: path for name, path in products.items() if path.exists()}
        if not products or not build.compiles_everything or not build.targets_to_link() <= products.keys():
            raise NeedsScript("more than the shared libraries must be built again")
        self._compile(build, edited, {})
        step.begin_stage("link")
        for name, product in products.items():
            if product.stat().st_mtime_ns > wheel.stat().st_mtime_ns:  # it may not be what the linker wrote
                os.utime(product, (0, 0))
            if has_other_files or build.has_objects_newer_than(name, product):
                build.make(name)
        self._folder.remember(State(linked_from=self._source_names))
        return {str(path.relative_to(self._packages)): path.read_bytes() for path in products.values()}

    def build_all(self) -> bool:
        """In place of the `make` that upstream's script runs. Returns False if that must run after all."""
        edited = self._folder.remove_stale_objects(self._stages)
        self._folder.remember(State(linked_from=self._source_names))
        build = self._open()
        if not build.targets:
            step.begin_stage("make")
            return False
        beside: dict[str, Callable[[], None]] = {}
        for name in filter(build.is_independent, build.targets):
            beside[name] = (
                partial(self._make_torchair, build, name) if "torchair" in name else partial(build.make, name)
            )
        self._compile(build, edited, beside)
        step.begin_stage("link")
        for name in build.targets:
            if name not in beside:
                build.make(name)
        return True

    def _open(self) -> CMakeBuild:
        debugged = self._debugged_sources()
        build = CMakeBuild(self._launcher, self._jobs, {path for paths in debugged.values() for path in paths})
        for pattern, paths in debugged.items():
            if build.sources.isdisjoint(paths):
                fix = "Give the name of a .cpp file, or a path with `*`. Go back to none with debug_files="
                raise Problem(f"debug_files={pattern} fits no file that the libraries are compiled from", fix=fix)
        return build

    def _debugged_sources(self) -> dict[str, list[Path]]:
        """For each pattern, the files whose paths end like it."""
        if not self._options.debug_files:
            return {}
        names = [*self._stages.sources, *self._folder.output()]
        found = {}
        for pattern in self._options.debug_files:
            ending = os.path.normpath(pattern).rpartition(f"{Path(self._tree.origin['checkout']).name}/")[2]
            fitting = [*fnmatch.filter(names, ending), *fnmatch.filter(names, f"*/{ending}")]
            found[pattern] = [self._tree.root / name for name in fitting]
        return found

    def _compile(self, build: CMakeBuild, edited: Collection[Path], beside: Mapping[str, Callable[[], None]]) -> None:
        step.begin_stage("compile")
        root, earlier = self._tree.root, self._earlier_times()
        # A file that is being edited stays out of the batches, so that its next edit costs only itself.
        alone = set(edited) if self._options.dev else None
        expected = {root / name: seconds for name, seconds in earlier.items()}
        build.compile(expected, alone, beside)
        if beside:
            self._folder.remove_stale_objects(self._stages)
            build.compile(expected, alone)
        times = {os.path.relpath(path, root): seconds for path, seconds in self._launcher.times().items()}
        step.parallel_parts(times)
        known = {name: seconds for name, seconds in (earlier | times).items() if root / name in build.sources}
        self._stages.keep("times", {"times.json": File(json.dumps(known).encode())})

    def _earlier_times(self) -> dict[str, float]:
        found = self._stages.find("times")
        times: dict[str, float] = json.loads(found["times.json"].data) if found else {}
        return times

    def _make_torchair(self, build: CMakeBuild, target: str) -> None:
        cached = self._stages.find("torchair")
        if cached is not None:
            print("torchair is taken from the cache", flush=True)
            for name, file in cached.items():
                write_file(self._packages, name, file)
            return
        before = self._packed_files()
        build.make(target)
        made = {name: file for name, file in self._packed_files().items() if before.get(name) != file}
        self._stages.keep("torchair", made)

    def _packed_files(self) -> dict[str, File]:
        """But for the libraries, which other targets write meanwhile."""
        found = {}
        for path in self._packages.rglob("*"):
            name = str(path.relative_to(self._packages))
            if not name.startswith(("torch_npu/lib/", "torch_npu/_C.")) and (file := read_file(path)):
                found[name] = file
        return found
