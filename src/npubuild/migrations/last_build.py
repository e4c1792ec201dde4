"""Migrates the last build's state of release 0.3.0, which was spread over several files."""

from pathlib import Path

from npubuild.core import store
from npubuild.core.files import remove
from npubuild.core.layout import Workspace
from npubuild.step import inputs_file

_OLD_FILES = ("last-wheel.json", "last-script.json", "stamp.json", "folder.json")


def old_files_in(workspace: Workspace) -> list[Path]:
    return [*workspace.state.glob("tmp/*.output.saw"), *workspace.work.glob("*/*/build/npubuild/folder.json")]


def migrate_last_build(workspace: Workspace) -> None:
    for path in old_files_in(workspace):
        if path.suffix == ".saw":
            target = inputs_file(workspace.state, path.with_suffix(""))
            target.parent.mkdir(exist_ok=True)
            path.replace(target)
        else:
            _merge_state_files(path.parent)


def _merge_state_files(folder: Path) -> None:
    """Keep all but the traced inputs: that release missed the use of a file's size, so the script must run again."""
    from npubuild.incremental.state import STATE_FILE, LastBuild, LastWheel, WheelCommit

    wheel, _, commit, tree = (store.load(folder / name) for name in _OLD_FILES)
    state = LastBuild(tree_output=tree.get("output"))
    if wheel:
        state.wheel = LastWheel(wheel["name"], wheel["sha256"], wheel["key"], wheel["debug_files"], wheel["checkout"])
        if commit:
            state.wheel.commit = WheelCommit(commit["commit"], int(commit["epoch"]), commit["named"])
    store.save(folder / STATE_FILE, state, indent=None)
    for name in _OLD_FILES:  # folder.json goes last, so the next command finishes an interrupted migration
        remove(folder / name)
