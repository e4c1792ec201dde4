"""Runs git in repositories on disk. Nothing here reaches a network."""

import os
import posixpath
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from npubuild.core import Problem, msg
from npubuild.core.contents import LINK, SUBMODULE, ContentIds, File, Listing, differing
from npubuild.core.files import write_atomically

# The commit that npubuild last checked out.
PIN = "refs/npubuild/pin"
_SETTINGS = ("gc.auto=0", "maintenance.auto=false", "core.fsmonitor=", "core.hooksPath=/dev/null", "protocol.version=2")
_NO_GIT = Problem(msg("git is not installed"), fix=msg("Install it, or let `{program} system` do so."))


def _options() -> list[str]:
    settings = list(_SETTINGS)
    if not shutil.which("git-lfs"):  # git's own settings may still name it. Its files then stay pointers.
        settings += [f"filter.lfs.{name}=" for name in ("process", "smudge", "clean", "required")]
    return [word for setting in settings for word in ("-c", setting)]


class Submodule(NamedTuple):
    name: str
    path: str
    url: str
    commit: str


class Repository:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()

    def environment(self) -> dict[str, str]:
        """Return git's variables. They name every place, so git takes neither an outer repository nor a hook's."""
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_") or "CONFIG" in name}
        if os.path.lexists(self.folder / ".git"):
            env |= {"GIT_DIR": f"{self.folder}/.git", "GIT_WORK_TREE": str(self.folder)}
        else:
            env["GIT_DIR"] = str(self.folder)
        # Files in LFS are filled in afterwards, from the cache.
        return env | {"GIT_LITERAL_PATHSPECS": "1", "GIT_OPTIONAL_LOCKS": "0", "GIT_LFS_SKIP_SMUDGE": "1"}

    @classmethod
    def create(cls, folder: Path, bare: bool = False) -> "Repository":
        folder.mkdir(parents=True, exist_ok=True)
        repository = cls(folder)
        if bare:
            repository.git("init", "--quiet", "--template=", "--bare")
        else:
            (folder / ".git").mkdir(exist_ok=True)
            repository.git("init", "--quiet", "--template=")
        return repository

    def start(self, *words: str | Path) -> "subprocess.Popen[bytes]":
        """Start a command, so that several can run at once. `finish` waits for it."""
        command, pipe = ["git", *_options(), *map(str, words)], subprocess.PIPE
        try:
            return subprocess.Popen(
                command, cwd=self.folder, env=self.environment(), stdin=pipe, stdout=pipe, stderr=pipe
            )
        except FileNotFoundError:
            if self.folder.is_dir():
                raise _NO_GIT from None
            raise

    def finish(self, process: "subprocess.Popen[bytes]", stdin: bytes = b"", check: bool = True) -> bytes:
        output, complaint = process.communicate(stdin)
        if process.returncode and check:
            raise Problem(msg("git failed: {0}", os.fsdecode(complaint).strip()), where=self.folder)
        return b"" if process.returncode else output

    def output(self, *words: str | Path, stdin: bytes = b"", check: bool = True) -> bytes:
        return self.finish(self.start(*words), stdin, check)

    def git(self, *words: str | Path, stdin: str = "", check: bool = True) -> str:
        return os.fsdecode(self.output(*words, stdin=os.fsencode(stdin), check=check)).removesuffix("\n")

    def names(self, command: str, *words: str) -> list[str]:
        return self.git(command, "-z", *words).split("\0")[:-1]

    def commit(self, name: str) -> str:
        """Resolve a name to a commit, or to ""."""
        return self.git("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}", check=False)

    def head(self) -> str:
        """Return HEAD's commit. Every run asks, so the usual case is read without starting git."""
        git = Path(self.folder, ".git")
        with suppress(OSError, ValueError):
            if git.is_file():  # as in a submodule
                git = Path(self.folder, git.read_text(encoding="utf-8").removeprefix("gitdir: ").rstrip("\r\n"))
            text = Path(git, "HEAD").read_text(encoding="utf-8").strip()
            if text.startswith("ref: "):
                text = Path(git, text.removeprefix("ref: ")).read_text(encoding="utf-8").strip()
            if len(text) == 40 and text.isalnum():
                return text
        return self.commit("HEAD")

    def branch(self) -> str:
        """Return the ref that HEAD is on, or "" if it is detached."""
        return self.git("symbolic-ref", "--quiet", "HEAD", check=False)

    def is_on_top_of(self, commit: str) -> bool:
        """Tell whether HEAD is a commit or one of its descendants."""
        return self.git("merge-base", commit, "HEAD", check=False) == commit

    def git_path(self, name: str) -> Path:
        """Return the real path of a file of .git. A worktree and a submodule keep it elsewhere."""
        return self.folder / self.git("rev-parse", "--git-path", name)

    def settings(self, *source: str) -> dict[str, str]:
        listing = self.git("config", "-z", *(source or ["--local"]), "--list", check=False)
        rows = (row.partition("\n") for row in listing.split("\0") if row)
        return {key: value for key, _, value in rows}

    def listing(self, commit: str, *options: str) -> Listing:
        """List all that a commit holds, with each submodule as one entry."""
        found = {}
        for row in self.names("ls-tree", "-r", *options, commit):
            about, _, name = row.partition("\t")
            mode, _, digest = about.split(" ")
            found[name] = f"{mode} {digest}"
        return found

    def file_at(self, commit: str, name: str) -> File | None:
        """Return a file of a commit as git would check it out."""
        about = self.git("ls-tree", commit, "--", name).split()
        if not about or about[1] != "blob":
            return None
        if about[0] == LINK:
            return File(self.output("cat-file", "blob", about[2]), LINK)
        return File(self.output("cat-file", "--filters", f"--path={name}", about[2]), about[0])

    def changed_on_disk(self, committed: Listing, on_disk: Listing) -> list[str]:
        """List the changed files by content, since the index can be told to overlook a file."""
        files = {name: content_id for name, content_id in committed.items() if not content_id.startswith(SUBMODULE)}
        names = differing(files, on_disk)
        # git may have converted the line ends of these, or filled them from LFS.
        doubtful = [
            name
            for name in names
            if name in files and name in on_disk and name.isprintable() and not on_disk[name].startswith(LINK)
        ]
        if not doubtful:
            return names
        modes_count = self.settings().get("core.filemode") != "false"
        unchanged = set()
        for name, digest in zip(doubtful, self._hashes_after_filters(doubtful), strict=True):
            mode = (on_disk if modes_count else files)[name].split()[0]
            if files[name] == f"{mode} {digest}":
                unchanged.add(name)
        return [name for name in names if name not in unchanged]

    def _hashes_after_filters(self, names: Sequence[str]) -> list[str]:
        return self.git("hash-object", "--stdin-paths", stdin="".join(f"./{name}\n" for name in names)).split()

    def has_changed(self, name: str) -> bool:
        committed = {key: value for key, value in self.listing("HEAD").items() if key == name}
        return bool(self.changed_on_disk(committed, ContentIds(self.folder).listing([name])))

    def links(self, commit: str) -> dict[str, str]:
        """Map the path of each submodule to its commit."""
        return links_in(self.listing(commit, "-d"))

    def submodules(self, commit: str, url: str) -> list[Submodule]:
        """List the submodules that upstream's own `git submodule update` would fetch."""
        config = self.settings("--blob", f"{commit}:.gitmodules")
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
        """Yield this repository and every checked-out submodule, each with its path from the top."""
        yield prefix, self
        for path in self.links("HEAD"):
            nested = Repository(self.folder / path)
            if nested.is_checked_out():
                yield from nested.with_nested(f"{prefix}{path}/")

    def is_checked_out(self) -> bool:
        return (self.folder / ".git").exists() and bool(self.commit("HEAD"))


def trusting(source: str | Path) -> list[str]:
    """Return the options with which git fetches from a local folder, even if it is another user's.

    git takes safe.directory only from a home folder, and wants it for each repository. So its other side gets a home.
    """
    folder = str(source).removeprefix("file://")
    if not os.path.isabs(folder) or not os.path.isdir(folder) or os.stat(folder).st_uid == os.geteuid():
        return []
    home = Path(os.environ["TMPDIR"], "git-home")  # the step's own temporary folder
    write_atomically(home / ".gitconfig", "[safe]\n\tdirectory = *\n")
    return [f"--upload-pack=env -u GIT_CONFIG_GLOBAL HOME={shlex.quote(str(home))} git upload-pack"]


def links_in(listing: Listing) -> dict[str, str]:
    return {path: content_id.split()[1] for path, content_id in listing.items() if content_id.startswith(SUBMODULE)}


def inside_tree(name: str, place: object) -> str:
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if not parts or name.startswith("/") or {"..", ".git", ".npubuild"} & set(parts):
        fix = msg("Give a path from the top of the tree.")
        raise Problem(msg("'{0}' is outside the sources", name), where=place, fix=fix)
    return "/".join(parts)


def absolute_url(parent: str, url: str) -> str:
    if not url.startswith(("./", "../")):
        return url
    head, separator, path = parent.partition("://" if "://" in parent else ":")
    if not separator:
        return os.path.normpath(os.path.join(parent, url))
    return head + separator + posixpath.normpath(posixpath.join(path, url))
