"""`patch`: makes a folder of the recipe's own carry exactly the given patches. `snapshot` leaves the folder alone."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypedDict

from npubuild import step
from npubuild.document import Data
from npubuild.files import sha256_of
from npubuild.job import Job, Pin
from npubuild.kinds.base import Kind, Part, StepView, path_in
from npubuild.recipe.template import as_list
from npubuild.sources.patch_files import check_patch, find_patch
from npubuild.sources.snapshot import Leftovers, Snapshot


class Spec(TypedDict):
    tree: str
    patches: list[str]


class AppliesPatches(Kind):
    """For a kind with the key `patches`."""

    has_pin = True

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

    def patches_in(self, pin: Pin) -> Mapping[str, object]:
        return pin

    def parts_in(self, pin: Pin) -> list[Part]:
        return [Part("patch", name, sha256=str(sha256)) for name, sha256 in pin.items()]

    def report(self, patches: list[Path]) -> None:
        step.publish(applied=[path.stem for path in patches])
        step.tell("pin", {path.name: sha256_of(path) for path in patches})


class Patch(AppliesPatches):
    texts = ("tree",)
    lists = ("patches",)
    required = ("tree",)
    publishes = ("applied",)

    def patched_folder(self, view: StepView) -> Path:
        return path_in(view, "tree")

    def snapshot(self, view: StepView) -> Snapshot:
        from npubuild.in_place import SourceTree

        folder = self.patched_folder(view)
        output = SourceTree(folder, view.workspace.state).output_patterns()
        return Snapshot(folder, Leftovers(output))

    def perform(self, job: Job) -> None:
        from npubuild.in_place.patches import PatchedFolder

        spec: Spec = job.spec
        patches = [Path(name) for name in spec["patches"]]
        folder = PatchedFolder(Path(spec["tree"]).resolve(), Path(job.state))
        folder.apply(patches)
        for name in sorted(folder.after):
            print(f"patched {name}")
        step.watch(*(folder.root / name for name in folder.after))
        self.report(patches)


KIND = Patch()
