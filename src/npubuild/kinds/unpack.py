"""`unpack`: a tar archive. A single folder at its top becomes the target itself."""

from collections.abc import Callable
from pathlib import Path
from typing import TypedDict

from npubuild import step
from npubuild.errors import Problem
from npubuild.files import empty_folder, remove, remove_whole
from npubuild.job import Job
from npubuild.kinds.base import Belongings, Kind, StepView, path_in


class Spec(TypedDict):
    archive: str
    into: str


class Unpack(Kind):
    texts = ("archive", "into")
    required = ("archive", "into")

    def folder(self, view: StepView) -> Path:
        return path_in(view, "into")

    def belongings(self, folder: Path, state: Path, is_made: Callable[[str], bool]) -> Belongings:
        from npubuild.sources.unpacked import changes_in

        edited, added = changes_in(folder, state)
        return Belongings([name for name in edited if not is_made(name)], [name for name in added if not is_made(name)])

    def perform(self, job: Job) -> None:
        from npubuild.in_place import made_by_steps
        from npubuild.sources import unpacked
        from npubuild.sources.archives import extract
        from npubuild.sources.shelf import set_aside

        spec: Spec = job.spec
        into, state = Path(spec["into"]).resolve(), Path(job.state)
        draft = empty_folder(into.with_name(f".{into.name}.draft"))
        try:
            extract(Path(spec["archive"]), draft)
            if not unpacked.was_unpacked(into, state) and into.exists() and any(into.iterdir()):
                raise Problem("this folder was not unpacked by npubuild", where=into, fix="Move it, or change 'into'.")
            edits, added = self.belongings(into, state, made_by_steps(into, state))
            if edits or added:
                step.warn(f"your edits in {into.name} were moved to {set_aside(state.parent, into, [*edits, *added])}")
            top = list(draft.iterdir())
            content = top[0] if len(top) == 1 and top[0].is_dir() else draft
            remove_whole(into)
            unpacked.note_unpacked(into, state, content)
            content.rename(into)
        finally:
            remove(draft)
        step.made(into)


KIND = Unpack()
