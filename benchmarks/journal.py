"""What has been measured so far, so that a benchmark of many hours can be stopped and go on."""

import json
import sys

from npubuild.core.files import write_atomically


class Journal:
    def __init__(self, folder, settings):
        self._file = folder / "journal.json"
        self._data = {"settings": settings, "begun": [], "done": {}}
        if self._file.exists():
            self._data = json.loads(self._file.read_text())
        if self._data["settings"] != settings:
            sys.exit(f"{folder} holds a benchmark with other settings. Delete it, or pass another --slow-dir.")

    def once(self, name, action):
        """The result of `action`, which must be JSON."""
        if name not in self._data["done"]:
            self._data["begun"].append(name)
            self._save()
            self._data["done"][name] = action()
            self._save()
        return self._data["done"][name]

    def was_cut_short(self, *names):
        """Then a part of the work was done before, and the time does not count."""
        return any(self._data["begun"].count(name) > 1 for name in names)

    def _save(self):
        write_atomically(self._file, json.dumps(self._data, indent=1))
