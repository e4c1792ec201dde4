"""Unpacks an archive. A single folder at its top becomes the target itself."""

from pathlib import Path

from npubuild import step
from npubuild.actions.job import Job
from npubuild.errors import Problem
from npubuild.files import empty_folder, remove
from npubuild.sources import edits
from npubuild.sources.archives import extract
from npubuild.sources.tree import set_aside


def perform(job: Job) -> None:
    into, state = Path(job.spec["into"]).resolve(), Path(job.state)
    draft = empty_folder(into.with_name(f".{into.name}.draft"))
    try:
        extract(Path(job.spec["archive"]), draft)
        if not edits.was_unpacked(into, state) and into.exists() and any(into.iterdir()):
            raise Problem("this folder was not unpacked by npubuild", where=into, fix="Move it, or change 'into'.")
        if edited := edits.in_unpacked(into, state):
            step.warn(f"your edits in {into.name} were moved to {set_aside(state, into, edited)}")
        top = list(draft.iterdir())
        content = top[0] if len(top) == 1 and top[0].is_dir() else draft
        edits.note_unpacked(into, state, content)
        remove(into)
        content.rename(into)
    finally:
        remove(draft)
    step.made(into)
