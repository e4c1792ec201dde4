"""Keeps objects in ccache, each with all that its compile saw.

ccache knows only the headers that were found, so it would serve an object that a new header has made wrong. Here it
only stores: what the compile saw goes in among the compiler's messages, and is checked before an object is taken.
"""

import base64
import json
import os
import re
import tempfile
import zlib
from pathlib import Path

from npubuild.cache.access import is_shared, share
from npubuild.cache.entries import OWN_CCACHE_MARK
from npubuild.core import msg
from npubuild.core.files import digest_of, write_script
from npubuild.host.system import ask
from npubuild.stages.states import UNKNOWN, VARIABLE, States
from npubuild.stages.trace import Trace
from npubuild.stages.watch import Call, Watched, run_plainly

# The second is its name before ccache 4.7.
REMOTE_VARIABLES = ("CCACHE_REMOTE_STORAGE", "CCACHE_SECONDARY_STORAGE")
_MARK = b"\nthe compile saw: "


class Ccache:
    def __init__(self, program: str, folder: Path, states: States, tools: Path, remote: str) -> None:
        self._program, self._states = program, states
        self._stand_in = tools / "compiled-already"
        write_script(self._stand_in, 'cat "$MESSAGES" >&2')
        self._env = _access_to(folder) | dict.fromkeys(REMOTE_VARIABLES, remote)
        self._env |= {
            "CCACHE_DIR": str(folder),
            "CCACHE_TEMPDIR": tempfile.gettempdir(),
            "CCACHE_BASEDIR": states.root,
            "CCACHE_NOHASHDIR": "1",  # the prefix maps keep the folder out of debug data
            "CCACHE_DEPEND": "1",
            "CCACHE_SLOPPINESS": "include_file_ctime,include_file_mtime",  # the watcher notices a file that changes
        }

    def find(self, call: Call, salt: str) -> Watched | None:
        """Writes the object, if it is there."""
        status, output = self._run(call, salt, CCACHE_PREFIX="false")
        messages, _, packed = output.rpartition(_MARK)
        try:
            names, made, digest = json.loads(zlib.decompress(base64.b64decode(packed)))
        except (ValueError, zlib.error):
            return None
        states = self._states
        saw = {name: states.of(name) for name in names if name[0] != VARIABLE}
        saw |= states.of_variables((name[1:] for name in names if name[0] == VARIABLE), call.env)
        if status or digest_of(saw) != digest or not all(map(states.of, made)):
            return None
        return Watched(0, messages, Trace(saw, dict.fromkeys(made, "")))

    def keep(self, call: Call, salt: str, done: Watched) -> None:
        trace = done.trace
        if trace.blind or UNKNOWN in trace.saw.values():
            return
        notes = json.dumps([sorted(trace.saw), sorted(trace.made), digest_of(trace.saw)])
        with tempfile.NamedTemporaryFile() as file:
            file.write(done.output + _MARK + base64.b64encode(zlib.compress(notes.encode())))
            file.flush()
            self._run(call, salt, CCACHE_PREFIX=str(self._stand_in), CCACHE_RECACHE="1", MESSAGES=file.name)

    def _run(self, call: Call, salt: str, **variables: str) -> tuple[int, bytes]:
        env = {**call.env, **self._env, "CCACHE_COMPILERCHECK": f"string:{salt}", **variables}
        status, output, _ = run_plainly(Call([self._program, *call.words], call.folder, env))
        return status, output


def _access_to(folder: Path) -> dict[str, str]:
    if not folder.is_dir():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / OWN_CCACHE_MARK).touch()
        share(folder.parent, folder)
    if not os.access(folder, os.W_OK):
        return {"CCACHE_READONLY": "1", "CCACHE_NOSTATS": "1"}
    return {"CCACHE_UMASK": "002"} if is_shared(folder.parent) else {}


_FIRST_WITH_REMOTE, _FIRST_WITH_SOCKETS = (4, 4), (4, 7)


def fault_of_remote(program: str, remote: str) -> str:
    """Why this ccache cannot use that store, if it cannot. It would ignore it without a word, or fail every compile."""
    said = ask([program, "--version"])[1]
    version = re.search(r"version (\d+)\.(\d+)", said)
    if not version:
        return ""
    scheme = remote.partition(":")[0]
    least = _FIRST_WITH_SOCKETS if scheme == "redis+unix" else _FIRST_WITH_REMOTE
    if (int(version[1]), int(version[2])) < least:
        return msg(
            "ccache {0}.{1} cannot use ccache_remote=, which needs {2}.{3} or later",
            version[1],
            version[2],
            least[0],
            least[1],
        )
    features = re.search(r"^Features:(.*)", said, re.MULTILINE)
    if features and f" {scheme}-storage" not in features[1]:
        return msg("this ccache was built without support for {0}, so it cannot use ccache_remote=", scheme)
    return ""
