"""A step with `tree:` that builds among the sources. A file that appears while it runs counts as its output.

Nothing is deleted for that reason, and a later change to such a file still makes the step run again.
"""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TypedDict

from npubuild.core import store
from npubuild.core.contents import LINK, ContentIds, Listing, differing, path_matcher, walk
from npubuild.core.files import remove
from npubuild.recipe.model import TreeRules
from npubuild.trees.in_place_patches import PatchedFolder
from npubuild.trees.ownership import notes_on, set_aside
from npubuild.trees.snapshot import NEVER_SOURCES


class _Notes(TypedDict):
    rules: TreeRules
    running: bool
    built: Listing
    generated: Listing


class SourceTree:
    def __init__(self, root: Path, state: Path, rules: TreeRules | None = None) -> None:
        self.root, self._state = root.resolve(), state
        self._notes = notes_on(self.root, state)
        stored = store.load_as(self._notes / "in-place.json", _Notes)
        notes = stored or _Notes(rules={}, running=False, built={}, generated={})
        self._rules = rules or notes["rules"]
        self._running = notes["running"]
        # The person's files when the last build began, and the build's files when it ended.
        self.built, self.generated = notes["built"], notes["generated"]

    def sources(self) -> Listing:
        """The person's files, and generated ones that have changed since."""
        return {name: found for name, found in self._scan().items() if self.generated.get(name) != found}

    def is_output(self, name: str) -> bool:
        if path_matcher(f"/{pattern}" for pattern in self._rules.get("ignore", ())).match(name):
            return True
        return name in self.generated and self.generated[name] == ContentIds(self.root).of(name)

    def output_patterns(self) -> list[str]:
        return [f"/{name}" for name in (*self._rules.get("ignore", ()), *self.generated)]

    def begin_build(self) -> None:
        self.end_build()
        self.built, self._running = self.sources(), True
        remove(self._notes / "originals")
        for name in self._restorable():
            (self._notes / "originals" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.root / name, self._notes / "originals" / name)
        self._save()

    def end_build(self) -> None:
        """Puts back the files that the build is known to damage. What they held is set aside."""
        if not self._running:
            return
        found = self._scan()
        damaged = [name for name in self._restorable() if found.get(name) != self.built[name]]
        set_aside(self._state.parent, self.root, damaged)
        for name in damaged:
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self._notes / "originals" / name, self.root / name)
        self.generated = {name: found[name] for name in found if name not in self.built or name in self.generated}
        self.built = {name: found for name, found in self.built.items() if name not in self.generated}
        self._running = False
        self._save()

    def set_generated_aside(self) -> None:
        if not self.generated:
            return
        unchanged = self.generated.keys() - set(differing(self.generated, self._scan()))
        set_aside(self._state.parent, self.root, unchanged)

    def _restorable(self) -> list[str]:
        return list(filter(path_matcher(f"/{each}" for each in self._rules.get("restore", ())).match, self.built))

    def _scan(self) -> Listing:
        skipped = [f"/{pattern}" for pattern in self._rules.get("ignore", []) + self._rules.get("unused", [])]
        skip = path_matcher([*NEVER_SOURCES, *skipped])
        ids = ContentIds(self.root, self._notes / "files.json")
        found = ids.listing(walk(self.root, skip)) if self.root.is_dir() else {}
        for link in [name for name, content_id in found.items() if content_id.startswith(LINK)]:
            target = Path(os.path.realpath(self.root / link))
            if target.is_file():
                found[link] = ids.of(link, follow_link=True)
            elif target.is_dir() and not target.is_relative_to(self.root) and not self.root.is_relative_to(target):
                found |= ids.listing(walk(self.root, skip, f"{link}/"))
        ids.remember()
        return found

    def _save(self) -> None:
        notes = _Notes(rules=self._rules, running=self._running, built=self.built, generated=self.generated)
        store.save(self._notes / "in-place.json", notes, indent=None)


def made_by_steps(folder: Path, state: Path) -> Callable[[str], bool]:
    """Tells whether a file in the folder is just as a patch or a build left it."""
    tree, patched = SourceTree(folder, state), PatchedFolder(folder, state)
    return lambda name: tree.is_output(name) or patched.is_as_patched(name)
