"""Reads and writes npubuild.lock: the pins, the settings that decide the result, and facts about the machine."""

import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from npubuild.core import Problem, document, msg, some_of, store, yaml_cache
from npubuild.core.document import Data
from npubuild.core.files import write_atomically
from npubuild.core.job import Pin
from npubuild.recipe.settings import Stored

_HEADER = "# Written by npubuild: commit it to build the same wheel again. `npubuild update` moves the pins.\n"
# The machine's C library and the like as text, and its OS packages as a mapping.
MachineFacts = dict[str, str | dict[str, str]]


class LockFile:
    """Holds the lock. All its values are text, so that what is read equals what was written."""

    def __init__(self, path: Path, frozen: bool = False, state: Path | None = None, arch: str = "") -> None:
        self.path, self.frozen = path, frozen
        data: dict[str, Data] = {"format": store.FORMAT}
        if path.exists():
            data = document.fields(yaml_cache.load(path, state), msg("the lock"))
        store.check_format(data.get("format"), path)
        document.fields(data, msg("the lock"), ("format", "settings", "named", "pins", "box"))
        self.settings: dict[str, Stored] = dict(document.fields(data.get("settings"), "'settings'"))
        # The settings that a person has named although they have their default value, where that matters.
        self.named = list(document.texts(data.get("named"), "'named'"))
        self.pins: dict[str, Pin] = dict(document.fields(data.get("pins"), "'pins'"))
        self.machine: MachineFacts = dict(document.fields(data.get("box"), "'box'"))
        for step, pin in self.pins.items():
            _check_pin(pin, msg("the pin of {0}", step))
        # The pins of other architectures, as STEP:@ARCH. `pins` has this one's, or else another's to start from.
        self._foreign: dict[str, Pin] = {}
        for name, pin in list(self.pins.items()):
            if name.endswith(f":@{pin.get('arch')}"):
                self._foreign[name] = self.pins.pop(name)
        for step in list(self.pins):
            if own := self._foreign.pop(f"{step}:@{arch}", None):
                self._replace_pin(step, own)
        # The file gets new settings only together with the pins that they have led to.
        self._confirmed = dict(self.settings)
        self._saved = self._content()
        self._mutex = threading.Lock()
        self.on_save: Callable[[], object] = lambda: None

    def set_pin(self, step: str, new: Pin | None) -> list[str]:
        """Set or remove a pin, and return what moved."""
        with self._mutex:
            old = self.pins.get(step)
            moved = list(differences(old or {}, new or {}))
            self._allow(msg("the pin of {0}", step), moved)
            if new is None:
                self.pins.pop(step, None)
            else:
                self._replace_pin(step, new)
            self.save()
            return moved if old is not None and old.get("arch") == (new or old).get("arch") else []

    def _replace_pin(self, step: str, new: Pin) -> None:
        old = self.pins.get(step, {})
        if "arch" in old and old["arch"] != new.get("arch", old["arch"]):
            self._foreign[f"{step}:@{old['arch']}"] = old
        self._foreign.pop(f"{step}:@{new.get('arch')}", None)
        self.pins[step] = new

    def _all_pins(self) -> dict[str, Pin]:
        """Return the pins in a form that does not depend on the machine that writes them."""
        pins = dict(self.pins)
        for name, other in self._foreign.items():
            step = name.rpartition(":@")[0]
            if step in pins:
                pins[step], later = sorted([pins[step], other], key=lambda pin: str(pin.get("arch")))
                pins[f"{step}:@{later.get('arch')}"] = later
        return pins

    def commits_of(self, step: str) -> dict[str, str]:
        """Return the locked commits of a step that reads a person's own checkout, which no clone's pin describes."""
        return {path: str(commit) for path, commit in self.pins.get(f"{step}:@commits", {}).items()}

    def set_commits(self, step: str, commits: Mapping[str, str] | None) -> None:
        if (commits or {}) != self.commits_of(step):
            self.set_pin(f"{step}:@commits", commits)

    def adopt_settings(self, new: Mapping[str, Stored], defaults: Mapping[str, Stored], named: list[str]) -> list[str]:
        """Store new settings, and return those that differ from the lock's."""
        moved = []
        if self.settings:
            # A setting that is newer than the lock had its default. While it keeps that, the lock stays as it is.
            old = {**defaults, **self.settings}
            new = {name: value for name, value in new.items() if name in self.settings or value != old[name]}
            moved = list(differences({name: old[name] for name in new}, new))
        self._allow(msg("the settings"), moved)
        self.settings.update(new)
        self.named = named
        return moved

    def confirm_settings(self) -> None:
        self._confirmed = self.settings

    def save(self) -> None:
        content = self._content()
        if content != self._saved and (self.pins or self.path.exists()) and not self.frozen:
            import yaml  # a run with nothing to do starts faster without it

            text = yaml.safe_dump({"format": store.FORMAT, **content}, sort_keys=False, allow_unicode=True, width=200)
            write_atomically(self.path, _HEADER + text)
            self._saved = content
            self.on_save()

    def _content(self) -> dict[str, object]:
        return {
            "settings": _plain(self._confirmed or self.settings),
            **({"named": _plain(self.named)} if self.named else {}),
            "pins": _plain(self._all_pins()),
            "box": _plain(self.machine),
        }

    def _allow(self, what: str, moved: list[str]) -> None:
        if moved and self.frozen:
            fix = msg("Undo the change, or run without locked=true to move the lock.")
            changes = some_of(moved, separator="; ")
            raise Problem(msg("locked=true, but {0} would change: {1}", what, changes), where=self.path, fix=fix)


def _check_pin(pin: Data, what: str) -> None:
    for key, value in document.fields(pin, what).items():
        if isinstance(value, dict):
            _check_pin(value, what)
        else:
            document.texts(value, f"'{key}' in {what}")


def _plain(value: object) -> object:
    if isinstance(value, dict):
        return {str(key): _plain(value[key]) for key in sorted(value)}
    return [_plain(item) for item in value] if isinstance(value, list) else str(value)


def differences(old: Mapping[str, Data], new: Mapping[str, Data], prefix: str = "") -> Iterator[str]:
    for key in sorted(old.keys() | new.keys()):
        before, after = old.get(key), new.get(key)
        if isinstance(before or after, dict) and isinstance(after or before, dict):
            yield from differences(before or {}, after or {}, f"{prefix}{key}.")
        elif before != after:
            yield f"{prefix}{key}: {_shown(before)} -> {_shown(after)}"


def _shown(value: object) -> str:
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value or "")
    is_a_hash = len(text) >= 40 and text.isalnum()
    if is_a_hash:
        return text[:12]
    return text or "none"
