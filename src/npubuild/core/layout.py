"""Defines the paths in a workspace."""

import os
import re
from functools import cached_property
from pathlib import Path

from npubuild.core.messages import Value, map_texts

_LABEL = re.compile(r"<workspace>/work(?![\w.-])|<workspace>|<cache>")


def callers_folder() -> Path:
    """Return the folder in which the command was typed. ./run leaves it for doit's sake."""
    return Path(os.environ.get("_NPUBUILD_CALLER") or Path.cwd())


class Workspace:
    def __init__(self, root: Path, cache: Path, bundled: Path) -> None:
        self.root, self.cache = root, cache
        # The folder with the bundled recipes/ and patches/.
        self.bundled = bundled

    @cached_property
    def work(self) -> Path:
        """Return the real path of work/, which is the only one that the programs in it see."""
        return (self.root / "work").resolve()

    @cached_property
    def state(self) -> Path:
        return self.work / ".npubuild"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def dist(self) -> Path:
        return self.root / "dist"

    @property
    def top_folders(self) -> list[Path]:
        """List npubuild's folders that lie directly in the workspace."""
        return [folder for folder in (self.work, self.logs, self.dist, self.cache) if folder.parent == self.root]

    @property
    def lock_file(self) -> Path:
        return self.root / "npubuild.lock"

    @cached_property
    def _labels(self) -> dict[str, str]:
        return {str(self.work): "<workspace>/work", str(self.cache): "<cache>", str(self.root): "<workspace>"}

    @cached_property
    def _own_paths(self) -> re.Pattern[str]:
        paths = "|".join(map(re.escape, sorted(self._labels, key=len, reverse=True)))
        return re.compile(rf"(?<![\w.-])(?:{paths})(?![\w.-])")

    def portable(self, value: Value) -> Value:
        """Replace this workspace's paths in a value by labels, so that it means the same elsewhere."""
        return map_texts(value, lambda text: self._own_paths.sub(lambda match: self._labels[match[0]], text))

    def local(self, value: Value) -> Value:
        """Replace the labels of `portable` by this workspace's paths."""
        paths = {"<workspace>/work": self.work, "<workspace>": self.root, "<cache>": self.cache}
        return map_texts(value, lambda text: _LABEL.sub(lambda match: str(paths[match[0]]), text))
