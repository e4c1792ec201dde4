"""Tells a person's files from the ones that a build writes among them.

A file that was there before a build is the person's, unless it is read-only. One that appears while the generators
run is generated, and so is one that appears later in a place that the recipe names. Any other doubt is settled for
the person, which at worst costs one more build.
"""

import fnmatch
import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from npubuild import store
from npubuild.errors import Problem
from npubuild.files import remove, sha256_of
from npubuild.sources.state import state_folder

_NEVER_SOURCES = re.compile(r"\.git|__pycache__|\.vscode|\.idea|\..*\.(sw[a-p]|draft)|.*~|\.#.*|\.DS_Store")
_CLOCK_TICK_NS = 20_000_000  # a file this fresh can change again under the same timestamp


def _matcher(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)) or "(?!)")


def set_aside(state: Path, root: Path, names: Iterable[str], label: str = "") -> Path:
    """Takes files out of a tree without losing them."""
    shelf = state.parent / "set-aside" / (label or f"{time.strftime('%Y%m%d-%H%M%S')}-{root.name}")
    for name in names:
        if os.path.lexists(root / name):
            (shelf / name).parent.mkdir(parents=True, exist_ok=True)
            remove(shelf / name)
            shutil.move(root / name, shelf / name)
    return shelf


class SourceTree:
    def __init__(self, root: Path, state: Path, rules: Mapping[str, Any] | None = None) -> None:
        self.root, self._state = root, state
        self.folder = state_folder(state, root)
        # The build touches this as long as it lives, so its time is the build's end even after a kill -9.
        self.pulse = self.folder / "pulse"
        self._backup = self.folder / "backup"
        stored = store.load(self.folder / "tree.json")
        self._rules: Mapping[str, Any] = rules or stored.get("rules", {})
        self._index: dict[str, list[Any]] = stored.get("index", {})
        # When each file was last modified and changed, as of the last scan.
        self._times: dict[str, tuple[int, int]] = {}
        self._building: bool = stored.get("building", False)
        self._began: int = stored.get("began", 0)
        self._restorable: list[str] = stored.get("restorable", [])
        self.generated: dict[str, str] = stored.get("generated", {})
        # The person's files when the last build began.
        self.built: dict[str, str] = stored.get("built", {})

    def sources(self) -> dict[str, str]:
        """The hash of each of the person's files, and of generated files that they have changed."""
        return self._sources_among(self._scan())

    def _sources_among(self, found: dict[str, str]) -> dict[str, str]:
        generated = self.generated
        if self._building:
            generated = self._attribute(found)
            found.update({name: self.built[name] for name in self._restorable if self._written_by_build(name)})
        return {name: digest for name, digest in found.items() if generated.get(name) != digest}

    def is_unused(self, name: str) -> bool:
        """Whether this is a person's file that the build does not read."""
        return any(name.startswith(f"{folder}/") for folder in self._rules.get("unused", ()))

    def changes(self, sources: Mapping[str, str]) -> list[str]:
        return sorted(name for name in sources.keys() | self.built.keys() if sources.get(name) != self.built.get(name))

    def begin_build(self) -> dict[str, str]:
        self.end_build()
        found = self._scan()
        if not self.built:  # git makes no read-only files, so these are from an earlier build by hand
            self.generated |= {name: digest for name, digest in found.items() if _is_read_only(self.root / name)}
        sources = self._sources_among(found)
        later = _matcher(self._rules.get("generated_later", ()))
        if edited := [name for name in sources if name in self.generated and not later.match(name)]:
            raise Problem(
                f"the build would overwrite your edit of a generated file: {', '.join(edited[:5])}",
                where=self.root,
                fix="Make the change in the generator's input, then move the edited file out of the tree.",
            )
        self._restorable = list(filter(_matcher(self._rules.get("restore", ())).match, sources))
        remove(self._backup)
        for name in self._restorable:
            (self._backup / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.root / name, self._backup / name, follow_symlinks=False)
        self.built, self._building = sources, True
        self.folder.mkdir(parents=True, exist_ok=True)
        self.pulse.touch()
        self._began = _changed_at(self.pulse)
        self._save()
        return sources

    def end_build(self) -> list[str]:
        """Notes what the build generated, and puts back the files that it is known to damage.

        Returns the person's files that the build may have seen in two states, even if the edit was undone.
        """
        if not self._building:
            return []
        found = self._scan()
        self.generated = self._attribute(found)
        for name in self._restorable:
            if found.get(name) != self.built[name] and self._written_by_build(name):
                (self.root / name).parent.mkdir(parents=True, exist_ok=True)
                remove(self.root / name)
                shutil.copy2(self._backup / name, self.root / name, follow_symlinks=False)
                found[name], self._times[name] = self.built[name], (0, 0)
        self._building = False
        self._save()
        sources, since = self._sources_among(found), self._generators_ended()
        # By both clocks, since a file from an archive or another box can have any modification time.
        saved = (name for name in sources if since < self._times[name][0] <= self._times[name][1])
        return sorted({*self.changes(sources), *saved})

    def set_generated_aside(self) -> None:
        """Clears the way for generators that never remove what they no longer write."""
        found = self._scan()
        untouched = [name for name, digest in self.generated.items() if found.get(name) == digest]
        set_aside(self._state, self.root, untouched, "generated")

    def _generators_ended(self) -> int:
        ended = _changed_at(self.pulse)
        if not (marker := self._rules.get("generated_until")):
            return self._began
        reached = _modified_at(self.root / marker)
        return reached if self._began <= reached else ended

    def _written_by_build(self, name: str) -> bool:
        return _changed_at(self.root / name) <= self._generators_ended()

    def _attribute(self, found: Mapping[str, str]) -> dict[str, str]:
        early, late = self._generators_ended(), _changed_at(self.pulse)
        later = _matcher(self._rules.get("generated_later", ()))
        generated = {}
        for name in found.keys() - self.built.keys():
            in_time = _changed_at(self.root / name) <= (max(early, late) if later.match(name) else early)
            if in_time or _is_read_only(self.root / name):
                generated[name] = found[name]
            elif name in self.generated:
                generated[name] = self.generated[name]
        return generated

    def _scan(self) -> dict[str, str]:
        index, settled = {}, time.time_ns() - _CLOCK_TICK_NS
        skipped = [*self._rules.get("ignore", ()), *self._rules.get("unused", ())]
        for name, entry in self._walk(str(self.root), "", _matcher(skipped)):
            is_link = entry.is_symlink() and not self._leaves(entry)
            info = entry.stat(follow_symlinks=not is_link)
            stamp = [info.st_size, info.st_mtime_ns, info.st_ctime_ns]
            self._times[name] = (info.st_mtime_ns, info.st_ctime_ns)
            known = self._index.get(name)
            if known and known[1:] == stamp:
                index[name] = known
            else:
                digest = f"-> {os.readlink(entry)}" if is_link else sha256_of(entry.path)[:32]
                index[name] = [digest, *stamp] if info.st_ctime_ns < settled else [digest]
        self._index = index
        return {name: known[0] for name, known in index.items()}

    def _walk(self, folder: str, prefix: str, ignored: re.Pattern[str]) -> Iterator[tuple[str, os.DirEntry[str]]]:
        for entry in list(os.scandir(folder)) if os.path.isdir(folder) else ():
            name = prefix + entry.name
            if _NEVER_SOURCES.fullmatch(entry.name) or ignored.match(name):
                continue
            if entry.is_dir(follow_symlinks=False) or (entry.is_symlink() and self._leaves(entry) and entry.is_dir()):
                yield from self._walk(entry.path, name + "/", ignored)
            elif entry.is_symlink() or entry.is_file():
                yield name, entry

    def _leaves(self, link: os.DirEntry[str]) -> bool:
        """What a link leads to outside the tree is a source too, but for a folder that holds the link."""
        target, root = Path(os.path.realpath(link)), self.root.resolve()
        around = root.is_relative_to(target) or Path(link).parent.resolve().is_relative_to(target)
        return os.path.exists(target) and not around and not target.is_relative_to(root)

    def _save(self) -> None:
        state = {"rules": self._rules, "index": self._index, "building": self._building, "began": self._began}
        state |= {"restorable": self._restorable, "generated": self.generated, "built": self.built}
        store.save(self.folder / "tree.json", state, indent=None)


def _is_read_only(path: Path) -> bool:
    return not path.lstat().st_mode & 0o200


def _changed_at(path: Path) -> int:
    return path.lstat().st_ctime_ns if os.path.lexists(path) else 0


def _modified_at(path: Path) -> int:
    return path.stat().st_mtime_ns if path.exists() else 0
