"""The build tree between two builds: what the last one left there, and how to make it clean again."""

import os
from pathlib import Path
from typing import TypedDict

from npubuild.api import BuildTree, Repository, msg, remove, set_aside, step, store
from npubuild.core.contents import differing

# In the step's folder, so that they are forgotten when that is emptied.
NOTES = Path("build/npubuild").absolute()


class _State(TypedDict):
    # What the last build left among the sources. It is None while one runs, and after a kill.
    output: dict[str, str] | None


class BuildFolder:
    def __init__(self, tree: BuildTree, work: Path) -> None:
        self._tree, self._work, self._file = tree, work, NOTES / "folder.json"

    def output(self) -> dict[str, str]:
        """What builds have added, changed or deleted among the sources."""
        return self._tree.build_output(["/build", "/dist", "__pycache__"])

    def begin(self) -> bool:
        """Returns whether the tree is as the last build left it."""
        state, output = store.load_as(self._file, _State), self.output()
        left = state["output"] if state else None
        if left is not None:
            self._rescue([name for name in differing(left, output) if output.get(name)])
        store.save(self._file, _State(output=None))
        return left == output

    def end(self) -> None:
        store.save(self._file, _State(output=self.output()), indent=None)

    def make_clean(self) -> None:
        """As upstream's script would find a new checkout. Objects and stages come back when they are asked for."""
        root = self._tree.root
        self._tree.reset(keep=["/build"])
        for path in root.glob("build/*"):
            if path != NOTES:
                remove(path)
        submodules = {
            root / path / name for path in self._repositories() for name in Repository(root / path).links("HEAD")
        }
        _remove_empty_folders(root, kept=submodules)

    def _repositories(self) -> list[str]:
        return [path for path in self._tree.origin["commits"] if (self._tree.root / path / ".git").exists()]

    def _rescue(self, names: list[str]) -> None:
        """These have changed between two builds: a person has taken the build tree for the checkout."""
        if names:
            moved_to = set_aside(self._work.parent, self._tree.root, names)
            step.warn(
                msg(
                    "{0} file(s) were changed in the build tree, such as {1}. They are not built, and were "
                    "moved to {2}. Make your edits in {3}",
                    len(names),
                    names[0],
                    moved_to,
                    self._tree.origin["checkout"],
                )
            )


def _remove_empty_folders(folder: Path, kept: set[Path]) -> None:
    with os.scandir(folder) as entries:
        inner = [Path(entry) for entry in entries if entry.is_dir(follow_symlinks=False)]
    for path in inner:
        if path != NOTES and path.name not in (".git", ".npubuild"):
            _remove_empty_folders(path, kept)
            if path not in kept and not os.listdir(path):
                path.rmdir()
