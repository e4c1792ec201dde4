"""Takes the workspace for a command that changes it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from npubuild.engine.assess import Assessor
from npubuild.engine.folders import is_build_folder
from npubuild.engine.workspace_lock import workspace_lock
from npubuild.plan.scope import Pending
from npubuild.sources.notes import notes_on

# Shows the user one line.
Say = Callable[[str], None]


@contextmanager
def holding(assessor: Assessor, say: Say, purpose: str = "") -> Iterator[int]:
    """Yields the descriptor of `workspace_lock`. A checkout in which the first release has built is put right first."""
    workspace = assessor.workspace
    with workspace_lock(workspace, purpose) as descriptor:
        for checkout in _checkouts_to_upgrade(assessor):
            from npubuild.in_place.upgrade import upgrade_checkout

            for line in upgrade_checkout(checkout, workspace.state, partial(is_build_folder, workspace)):
                say(f"upgrade: {line}")
        yield descriptor


def _checkouts_to_upgrade(assessor: Assessor) -> list[Path]:
    trees = assessor.workspace.state / "trees"
    with_old_notes = {path.parent for path in [*trees.glob("*/tree.json"), *trees.glob("*/patches.json")]}
    if not with_old_notes:
        return []
    checkouts = []
    for step in assessor.plan.steps.values():
        view = assessor.view_of_last_run(step)
        with suppress(Pending):
            checkout = view.kind.checkout(view)
            if checkout and notes_on(checkout, assessor.workspace.state) in with_old_notes:
                checkouts.append(checkout)
    return checkouts
