"""Implements `unpack` for tar archives. A single folder at the archive's top becomes the target itself."""

from collections.abc import Callable
from pathlib import Path
from typing import TypedDict

from npubuild import step
from npubuild.core import Problem, msg
from npubuild.core.contents import walk
from npubuild.core.files import empty_folder, remove, remove_whole
from npubuild.core.job import Job
from npubuild.kinds.base import Kind, StepView, path_in
from npubuild.trees.ownership import OwnFolder, UsersFiles, set_aside


class UnpackSpec(TypedDict):
    archive: str
    into: str


class Unpack(Kind):
    texts = ("archive", "into")
    required = ("archive", "into")
    lists_its_files = True

    def folder(self, view: StepView) -> Path:
        return path_in(view, "into")

    def users_files(self, folder: Path, state: Path, is_made: Callable[[str], bool]) -> UsersFiles:
        edited, added = OwnFolder(folder, state).users_files()
        return UsersFiles([name for name in edited if not is_made(name)], [name for name in added if not is_made(name)])

    def perform(self, job: Job) -> None:
        from npubuild.fetch.archives import extract
        from npubuild.trees.in_place import made_by_steps

        spec: UnpackSpec = job.spec
        into, state = Path(spec["into"]).resolve(), Path(job.state)
        own = OwnFolder(into, state)
        draft = empty_folder(into.with_name(f".{into.name}.draft"))
        try:
            extract(Path(spec["archive"]), draft)
            if not own.listing_file.exists() and into.exists() and any(into.iterdir()):
                fix = msg("Move it, or change 'into'.")
                raise Problem(msg("this folder was not unpacked by npubuild"), where=into, fix=fix)
            edits, added = self.users_files(into, state, made_by_steps(into, state))
            if edits or added:
                warning = msg(
                    "your edits in {0} were moved to {1}", into.name, set_aside(state.parent, into, [*edits, *added])
                )
                step.warn(warning)
            top = list(draft.iterdir())
            content = top[0] if len(top) == 1 and top[0].is_dir() else draft
            remove_whole(into)
            own.note_files(walk(content), content)
            content.rename(into)
        finally:
            remove(draft)
        step.made(into)


KIND = Unpack()
