"""Defines what npubuild asks of a kind that patches sources, and of one that reads a person's checkout."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from npubuild import step
from npubuild.core.document import Data
from npubuild.core.files import sha256_of
from npubuild.core.job import Pin
from npubuild.kinds.base import StepView
from npubuild.kinds.base_fetching import Part, PinnedKind
from npubuild.recipe.template import as_list
from npubuild.trees.patch_files import check_patch, find_patch
from npubuild.trees.snapshot import Snapshot


class Reading(NamedTuple):
    """Describes what a step would find if it read the person's files now."""

    digest: str
    # Lists the files that have changed since the step last ran.
    changed: Callable[[], list[str]] = list
    # Takes the lock's commit of each repository, and describes how the files differ from those.
    differences_from: Callable[[Mapping[str, str]], list[str]] | None = None


class PatchingKind(PinnedKind):
    """Applies the patches under its key `patches`. Its pin is the hash of each."""

    def patched_folder(self, view: StepView) -> Path:
        """Return the sources that the patches are for."""
        raise NotImplementedError

    def snapshot(self, view: StepView) -> Snapshot:
        """Take a snapshot of the patched folder as it is now."""
        raise NotImplementedError

    def patch_files(self, view: StepView) -> list[Path]:
        here, workspace = view.recipe_folder, view.workspace
        folders = [workspace.root / "patches", here / "patches", workspace.bundled / "patches"]
        names = as_list(view.render(view.step.spec.get("patches", ()), keyed=False))
        return list(dict.fromkeys(find_patch(name, here, folders) for name in names))

    def resolve(self, view: StepView) -> Data:
        spec, patches = super().resolve(view), self.patch_files(view)
        view.add_to_key("patches", [f"{path.stem}@{sha256_of(path)[:12]}" for path in patches])
        return {**spec, "patches": [str(path) for path in patches]}

    def check_early(self, view: StepView) -> None:
        for path in self.patch_files(view):
            check_patch(path)

    def parts_in(self, pin: Pin) -> list[Part]:
        return [Part("patch", name, sha256=str(sha256)) for name, sha256 in pin.items()]

    def report(self, patches: list[Path]) -> None:
        step.publish(applied=[path.stem for path in patches])
        step.tell("pin", {path.name: sha256_of(path) for path in patches})


class CheckoutKind(PatchingKind):
    """Reads its `patched_folder`, and never writes there. The folder's files are in its key."""

    def read_sources(self, view: StepView) -> Reading:
        raise NotImplementedError

    def cloned_by(self, value: Data) -> str:
        """Name the step that clones the checkout, if any. locked=true requires that step's commits."""
        raise NotImplementedError

    def urls_read(self, published: Mapping[str, Data]) -> dict[str, str]:
        """Map the path of each repository to its URL."""
        return {}

    def commits_read(self, published: Mapping[str, Data]) -> dict[str, str]:
        """Map the path of each repository to the commit that the step has found there."""
        raise NotImplementedError
