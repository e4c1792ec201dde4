"""Implements `git`, which pins a ref and its submodules, fetches them into the cache, and checks them out."""

from collections.abc import Callable
from pathlib import Path

from npubuild.core import document, msg
from npubuild.core.document import Data
from npubuild.core.job import Job, Pin
from npubuild.core.mirrors import with_mirrors
from npubuild.kinds.base import StepView, path_in
from npubuild.kinds.base_fetching import FetchingKind, Source
from npubuild.trees.ownership import UsersFiles


class Git(FetchingKind):
    texts = ("url", "ref", "into")
    lists = ("other_refs", "lfs", "other_addresses", "optional")
    mappings = ("submodules",)
    required = ("url", "ref", "into")
    unkeyed = ("other_addresses", "optional")
    publishes = ("pinned",)
    follows_upstream = True
    lists_its_files = True

    def validate(self, name: str, value: Data) -> None:
        super().validate(name, value)
        for path, replacement in document.fields(value.get("submodules"), "'submodules'").items():
            document.fields(replacement, msg("the submodule {0}", path), ("url", "ref"))

    def resolve(self, view: StepView) -> Data:
        spec, replacements = super().resolve(view), {}
        for path, given in spec.get("submodules", {}).items():
            url, ref = ("".join(given.get(key, "")) for key in ("url", "ref"))
            if url or ref:
                replacements[path] = {"url": url, "ref": ref or "HEAD"}
        return {**spec, "submodules": replacements}

    def commits_in(self, pin: Pin) -> dict[str, str]:
        submodules = document.fields(pin.get("submodules"), msg("'{0}' in the lock", "submodules"))
        return {".": str(pin["commit"]), **submodules} if "commit" in pin else {}

    def cache_entries(self, pin: Pin) -> list[str]:
        return [f"git/{commit}" for commit in self.commits_in(pin).values()]

    def sources(self, view: StepView) -> list[Source]:
        urls = with_mirrors([view.render(view.step.spec["url"])], view.settings["git_mirrors"])
        return [Source(url, "git_mirrors", is_git=True) for url in urls]

    def folder(self, view: StepView) -> Path:
        return path_in(view, "into")

    def users_files(self, folder: Path, state: Path, is_made: Callable[[str], bool]) -> UsersFiles:
        from npubuild.fetch.users_work import users_work_in

        return UsersFiles(users_work_in(folder, is_made))

    def perform(self, job: Job) -> None:
        from npubuild.fetch.clone import clone

        clone(job)


KIND = Git()
