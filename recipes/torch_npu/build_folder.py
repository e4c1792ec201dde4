"""The build tree between two builds: what the last one left there, and which objects are stale now."""

import os
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypedDict

from options import Options
from stages import DVM, HEADERS, SOURCES, TORCHAIR, Sources, Stages

from npubuild.api import (
    BuildTree,
    changed_outside,
    differing,
    objects_of,
    objects_that_read,
    remove,
    set_aside,
    sha256_of,
    step,
    store,
)

# In the step's folder, so that they are forgotten when that is emptied.
NOTES = Path("build/npubuild").absolute()
_BUILD_FOLDERS = ("/build", "/dist")
_NEVER_INCLUDED = (".py", ".yaml", ".md", ".sh")


class State(TypedDict, total=False):
    # The files that the objects were compiled from, generated ones too, and those among them that use the date.
    compiled: dict[str, str]
    dated: list[str]
    # What the last build left among the sources. It is None while one runs, and after a kill.
    output: dict[str, str] | None
    # The hash of the compile_commands.json that it left.
    database: str
    ambiguous_headers: list[str]
    # When the headers outside the sources were last looked at, and when one had last changed.
    looked_outside: float
    outside_changed: float
    # A hash of the names of the .cpp files that the libraries were last linked from.
    linked_from: str
    # The key of `_C`, and the commit, when it was last built.
    extension: list[str]
    dvm: str


class BuildFolder:
    def __init__(self, options: Options, tree: BuildTree) -> None:
        self._options, self._tree = options, tree
        self.path = tree.root / "build"
        self._file = NOTES / "folder.json"
        self.state = store.load_as(self._file, State) or State()
        self._database = self.path / "compile_commands.json"
        if self.state.get("output") is not None and self.state.get("database") != self._database_hash():
            # It says how each object is compiled, so a damaged one could give a wrong wheel.
            self._remove_all([self._file, self._database])
            self.state = State()
        self._is_new = not self.state

    def _database_hash(self) -> str:
        return sha256_of(self._database) if self._database.is_file() else ""

    def remember(self, changes: State) -> None:
        self.state |= changes
        store.save(self._file, self.state, indent=None)

    def output(self) -> dict[str, str]:
        """What builds have added, changed or deleted among the sources."""
        return self._tree.build_output([*_BUILD_FOLDERS, "__pycache__"])

    def look_outside(self) -> float:
        """Deletes the objects whose headers outside the sources have changed. Returns when that last happened."""
        now = time.time()
        outside = changed_outside(self.path, self._tree.root, self.state.get("looked_outside", now))
        if outside:
            step.note(f"{outside[-1]} has changed, outside the sources")
            self._remove_objects_that_read(outside)
            self.remember(State(outside_changed=now, looked_outside=now))
        self.state["looked_outside"] = now
        return self.state.get("outside_changed", 0)

    def begin(self, sources: Sources) -> bool:
        """Before anything is compiled. Returns whether the tree is as the last build left it."""
        if self._is_new:
            self._tree.reset()
        if self._tree.forget_the_future():
            step.note("some files are dated in the future, so the build starts again")
            self.state = State(looked_outside=time.time(), outside_changed=self.state.get("outside_changed", 0))
        left, output = self.state.get("output"), self.output()
        if left is not None and left != output:
            self._rescue([name for name in differing(left, output) if output.get(name)])
        if left != output:
            self._tree.reset(keep=_BUILD_FOLDERS)
        self._look_for_ambiguous_headers(sources)
        self.remember(State(output=None))
        return left == output

    def end(self) -> None:
        self.remember(State(output=self.output(), database=self._database_hash()))

    def prepare_for_script(self, stages: Stages) -> None:
        """The generators never remove what they no longer write, and upstream packs all that is in build/packages."""
        # DVM builds among its sources, and its make knows no headers.
        keeps_dvm = not stages.afresh and self.state.get("dvm") == stages.keys["dvm"]
        self._tree.put_back(name for name in self.output() if not (keeps_dvm and name.startswith(DVM)))
        modules = self.extension_modules() if self._extension_still_holds(stages) else []
        for path in [*self.path.glob("packages/*"), *self.path.glob("packages/torch_npu/*")]:
            if path not in modules and path != self.path / "packages/torch_npu":
                remove(path)
        for path in [self._tree.root / "dist", *self.path.glob("bdist.*")]:
            remove(path)
        self.remember(State(extension=[stages.keys["extension"], stages.commit], dvm=stages.keys["dvm"]))

    def extension_modules(self) -> list[Path]:
        return list(self.path.glob("packages/torch_npu/_C.*"))

    def remove_stale_objects(self, stages: Stages) -> list[Path]:
        """Returns the files that have changed since objects were last compiled."""
        root, before = self._tree.root, self.state.get("compiled", {})
        now = self._compilers_inputs(stages.sources)
        rewritten = [name for name in now if not before.get(name, "").startswith(now[name])]
        dated = {name for name in self.state.get("dated", ()) if name in now and name not in rewritten}
        dated.update(name for name in rewritten if (root / name).is_file() and _uses_date(root / name))
        now |= {name: f"{now[name]} on {stages.epoch}" for name in dated}
        changed = [root / name for name in differing(before, now)]
        if changed:
            self._remove_objects_that_read(changed)
            self.remember(State(compiled=now, dated=sorted(dated)))
        return changed if before else []

    def _compilers_inputs(self, sources: Sources) -> dict[str, str]:
        found = {name: content for name, content in sources.items() if not name.endswith(_NEVER_INCLUDED)}
        for name, content in self.output().items():
            if name.endswith(HEADERS + SOURCES) and not name.startswith((DVM, TORCHAIR)):
                found[name] = content
        links = [self._tree.root / name for name, content in found.items() if content.startswith("120000")]
        for path in filter(Path.is_file, [*links, *self._configured_headers()]):
            found[str(path.relative_to(self._tree.root))] = sha256_of(path)
        return found

    def _configured_headers(self) -> Iterable[Path]:
        for parent, folders, names in os.walk(self.path):
            folders[:] = set(folders) - {"CMakeFiles", "packages", "npubuild"}
            yield from (Path(parent, name) for name in names if name.endswith(HEADERS + SOURCES))

    def _remove_objects_that_read(self, paths: Iterable[Path | str]) -> None:
        changed = list(paths)
        for made in objects_that_read(objects_of(self.path), changed):
            made.unlink()
        # setuptools builds `_C` again only for its one source, or if it is gone.
        own = dict.fromkeys(self.path.glob("temp*/**/*.o"), str(self._tree.root))
        if not own or objects_that_read(own, changed):
            self._remove_all([*self.extension_modules(), *own])

    def _extension_still_holds(self, stages: Stages) -> bool:
        key, commit = self.state.get("extension", ["", ""])
        if stages.afresh or key != stages.keys["extension"]:
            return False
        holds_commit = any(commit[:7].encode() in module.read_bytes() for module in self.extension_modules())
        return commit == stages.commit or not holds_commit

    def _look_for_ambiguous_headers(self, sources: Sources) -> None:
        """A new header with an old one's name may be found in its place, unseen by dependency files and ccache."""
        compiled = self.state.get("compiled", {})
        headers = [name for name in sources if name.endswith(HEADERS)]
        known = self.state.get("ambiguous_headers")
        if known is not None and compiled.keys() >= set(headers) and sources.keys() >= set(known):
            return
        ambiguous = sharing_a_name(headers, self._options.venv)
        if known is not None and set(ambiguous) - set(known):
            step.note("a new header may hide an old one, so every file is compiled again")
            self._remove_all([*objects_of(self.path), *self.extension_modules(), self.path / "npubuild/headers"])
        self.state["ambiguous_headers"] = ambiguous

    def _rescue(self, names: list[str]) -> None:
        """These have changed between two builds: a person has taken the build tree for the checkout."""
        if names:
            shelf = set_aside(self._options.work.parent, self._tree.root, names)
            step.warn(
                f"{len(names)} file(s) were changed in the build tree, such as {names[0]}. They are not built, "
                f"and were moved to {shelf}. Make your edits in {self._tree.origin['checkout']}"
            )

    def _remove_all(self, paths: list[Path]) -> None:
        for path in paths:
            remove(path)


def _uses_date(path: Path) -> bool:
    text = path.read_bytes()
    return b"__DATE__" in text or b"__TIME__" in text


def sharing_a_name(headers: list[str], venv: Path) -> list[str]:
    """The headers that have the name of another one, here or in the venv's torch."""
    counts: Mapping[str, int] = Counter(map(os.path.basename, headers))
    elsewhere = set()
    for folder in venv.glob("lib/*/site-packages/torch/include"):
        for _, _, names in os.walk(folder):
            elsewhere.update(names)
    return sorted(name for name in headers if counts[os.path.basename(name)] > 1 or os.path.basename(name) in elsewhere)
