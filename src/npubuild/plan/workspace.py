"""Where things are."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Workspace:
    root: Path
    cache: Path
    # The folder with the bundled recipes/ and patches/.
    bundled: Path

    @cached_property
    def work(self) -> Path:
        return self.root / "work"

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
    def lock_file(self) -> Path:
        return self.root / "npubuild.lock"

    @cached_property
    def _labels(self) -> dict[str, str]:
        return {str(self.cache): "<cache>", str(self.root): "<workspace>"}

    @cached_property
    def _own_paths(self) -> re.Pattern[str]:
        paths = "|".join(map(re.escape, sorted(self._labels, key=len, reverse=True)))
        return re.compile(rf"(?<![\w.-])(?:{paths})(?![\w.-])")

    def portable(self, value: Any) -> Any:
        """The value with this workspace's paths replaced by labels, so that it means the same elsewhere."""
        return _each_text(value, lambda text: self._own_paths.sub(lambda match: self._labels[match[0]], text))

    def local(self, value: Any) -> Any:
        """The reverse of `portable`."""
        return _each_text(value, lambda t: t.replace("<cache>", str(self.cache)).replace("<workspace>", str(self.root)))


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_each_text(item, change) for item in value]
    return change(str(value)) if isinstance(value, str) else value
