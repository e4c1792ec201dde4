"""Git repositories on disk, through GitPython. Nothing here reaches a network."""

import os
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from npubuild.errors import Problem
from npubuild.sources.patch_files import inside_tree

# The commit that npubuild last checked out. Commits after it are a person's.
PIN = "refs/npubuild/pin"


class Submodule(NamedTuple):
    name: str
    path: str
    url: str
    commit: str


class Repository:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def git(self, *words: str | Path, check: bool = True) -> str:
        try:
            import git  # fails on a box that has no git yet
        except ImportError:
            raise Problem("git is not installed", fix="Install it, or let `npubuild system` do so.") from None
        # The ceiling keeps a damaged repository from being taken for the one around it.
        env = {"GIT_CEILING_DIRECTORIES": str(self.folder.parent), "GIT_LITERAL_PATHSPECS": "1"}
        env["GIT_LFS_SKIP_SMUDGE"] = "1"  # the cache holds no LFS objects
        command = ["git", "-c", "core.autocrlf=false", "-c", "gc.auto=0", "-c", "safe.bareRepository=all"]
        status, out, complaint = git.Git(self.folder).execute(
            [*command, *map(str, words)], with_extended_output=True, with_exceptions=False, env=env
        )
        if status and check:
            raise Problem(f"git {words[0]} failed: {complaint}", where=self.folder)
        return "" if status else str(out)

    def names(self, command: str, *words: str) -> list[str]:
        return self.git(command, "-z", *words).split("\0")[:-1]

    def commit(self, name: str) -> str:
        """The commit that a name stands for, or nothing."""
        return self.git("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}", check=False)

    def changes(self) -> tuple[list[str], list[str]]:
        """Tracked files that differ from HEAD, and new files that are not ignored; submodules aside."""
        options = ("--porcelain", "--no-renames", "--ignore-submodules=all", "--untracked-files=all")
        rows = [row for row in self.names("status", *options) if not row.endswith("/")]
        return [row[3:] for row in rows if row[0] != "?"], [row[3:] for row in rows if row[0] == "?"]

    def committed_files(self) -> list[str]:
        return self.names("ls-tree", "-r", "--name-only", "HEAD")

    def links(self, commit: str) -> dict[str, str]:
        """The commit of each submodule, by path."""
        rows = (row.split("\t", 1) for row in self.names("ls-tree", "-r", "-d", commit))
        return {path: about.split()[2] for about, path in rows if about.startswith("160000")}

    def submodules(self, commit: str, url: str) -> list[Submodule]:
        """Those that upstream's own `git submodule update` would fetch."""
        listing = self.git("config", "-z", "--blob", f"{commit}:.gitmodules", "--list", check=False)
        config = dict(row.partition("\n")[::2] for row in listing.split("\0") if row)
        links = self.links(commit) if config else {}
        found = []
        for key, path in config.items():
            section = key.removesuffix(".path")
            if section != key and path in links and config.get(f"{section}.update") != "none":
                its_url = absolute_url(url, config.get(f"{section}.url", ""))
                found.append(
                    Submodule(section.removeprefix("submodule."), inside_tree(path, url), its_url, links[path])
                )
        return found

    def with_nested(self, prefix: str = "") -> Iterator[tuple[str, "Repository"]]:
        """This repository and every checked-out submodule, each with its path from the top."""
        yield prefix, self
        for path in self.links("HEAD") if (self.folder / ".gitmodules").exists() else ():
            if (self.folder / path / ".git").exists():
                yield from Repository(self.folder / path).with_nested(f"{prefix}{path}/")


def absolute_url(parent: str, url: str) -> str:
    if not url.startswith(("./", "../")):
        return url
    head, separator, path = parent.partition("://" if "://" in parent else ":")
    if not separator:
        return os.path.normpath(os.path.join(parent, url))
    return head + separator + posixpath.normpath(posixpath.join(path, url))
