"""Tells the watcher's log what a read is for. Every Python of a traced command loads this, from 3.8 on.

The C library cannot know that a file is read only to be copied, that a folder is listed only to find a module, or
whether the size that stat has returned is used.
"""

from __future__ import annotations

import os
import sys

_COPIERS = {("shutil", "copyfile"), ("file_util", "_copy_file_contents")}
_PACKERS = {("zipfile", "write"), ("wheelfile", "write")}
# These modules ask for a file's size only because they read or copy the file.
_SIZES_ONLY_TO_READ = ("shutil", "zipfile", "wheelfile", "_bootstrap_external", "_frozen_importlib_external")
_SIZE_INDEX = 6
TYPE_CHECKING = False  # importing typing would add to what every Python reads
if TYPE_CHECKING:
    from typing import Any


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


def _report_sizes() -> None:
    """Note the inode of each file whose size is taken from the result of stat."""
    result: Any = os.stat_result

    def size_in(info: os.stat_result) -> int:
        caller = sys._getframe(1).f_globals
        if caller is globals():
            caller = sys._getframe(2).f_globals
        if not str(caller.get("__name__")).endswith(_SIZES_ONLY_TO_READ):
            try:  # noqa: SIM105
                _note("J", str(info.st_ino))
            except OSError:  # the log is gone, so nothing of this command is reused
                pass
        return int(tuple.__getitem__(info, _SIZE_INDEX))

    def item_of(info: os.stat_result, index: Any) -> Any:
        if isinstance(index, slice) or index % len(info) == _SIZE_INDEX:
            size_in(info)
        return tuple.__getitem__(info, index)

    def items_of(info: os.stat_result) -> Any:
        size_in(info)
        return tuple.__iter__(info)

    try:
        result.st_size, result.__getitem__, result.__iter__ = property(size_in), item_of, items_of
        os.stat("/npubuild/python-reports-sizes")  # the watcher then leaves sizes to this function
    except (TypeError, OSError):
        return


def _load_the_hidden_sitecustomize() -> None:
    here, this = os.path.dirname(__file__), sys.modules.pop(__name__)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = this


_LOG = os.environ.get("NPUBUILD_WATCH", "")
if _LOG and hasattr(sys, "addaudithook"):
    sys.addaudithook(_on_event)
    _report_sizes()
_load_the_hidden_sitecustomize()
