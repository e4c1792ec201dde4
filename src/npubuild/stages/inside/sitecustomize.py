"""Loaded by every Python of a watched command, from 3.8 on. It tells the watcher's log what a read is for.

The C library cannot know that a file is read only to be copied, or that a folder is listed only to find a module.
"""

from __future__ import annotations

import os
import sys

_COPIERS = {("shutil", "copyfile"), ("file_util", "_copy_file_contents")}
_PACKERS = {("zipfile", "write"), ("wheelfile", "write")}


def _note(letter: str, *texts: str | os.PathLike[str]) -> None:
    log = os.open(_LOG, os.O_WRONLY | os.O_APPEND)
    os.write(log, b"\1".join([letter.encode() + os.fsencode(texts[0]), *map(os.fsencode, texts[1:])]) + b"\0")
    os.close(log)


def _on_event(event: str, details: tuple[object, ...]) -> None:
    if event not in ("open", "os.listdir"):
        return
    try:
        frame = sys._getframe(1)
        caller = (frame.f_globals["__name__"].rpartition(".")[2], frame.f_code.co_name)
        if caller[1] == "_fill_cache":  # importlib
            _note("I", os.path.abspath(str(details[0])))
        elif caller in _COPIERS and details[1] == "r":
            _note("Q", os.path.abspath(frame.f_locals["src"]))
        elif caller in _COPIERS:
            _note("C", os.path.abspath(frame.f_locals["dst"]), os.path.abspath(frame.f_locals["src"]))
        elif caller in _PACKERS:
            given = frame.f_locals
            source, archive = os.path.abspath(given["filename"]), os.path.abspath(given["self"].filename)
            _note("Z", source, archive, given["arcname"] or given["filename"])
            _note("Q", source)
    except Exception:  # without a note, the read simply counts in full
        pass


def _load_the_one_that_this_hides() -> None:
    here, this = os.path.dirname(__file__), sys.modules.pop(__name__)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = this


_LOG = os.environ.get("NPUBUILD_WATCH", "")
if _LOG and hasattr(sys, "addaudithook"):
    sys.addaudithook(_on_event)
_load_the_one_that_this_hides()
