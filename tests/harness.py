"""Drives npubuild as a user does: in a process of its own."""

import io
import json
import os
import subprocess
import sys
import tarfile
import textwrap
import time
import zipfile
from pathlib import Path
from typing import NamedTuple

import yaml

from npubuild.core.files import sha256_of
from npubuild.core.layout import Workspace as Layout
from npubuild.engine.events import log_path, read_events, runs

CHECKOUT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "npubuild"]


class Result(NamedTuple):
    status: int
    output: str
    events: list

    @property
    def ran(self):
        """The steps that started, in order."""
        return [event["step"] for event in self.events if event["event"] == "start"]

    @property
    def has_a_traceback(self):
        return "Traceback (most recent call last)" in self.output or "Exception ignored" in self.output

    def end_of(self, step):
        return next(event for event in self.events if event["event"] == "end" and event["step"] == step)


class Workspace:
    command = COMMAND

    def __init__(self, root, settings=None):
        self.root, self.settings = Path(root), {}
        self.root.mkdir(parents=True, exist_ok=True)
        self.clone = self.root / "work/clone/pytorch"
        self.tree = self.root / "work/clone/build-tree"
        self.configure(**(settings or {}))

    def configure(self, **settings):
        self.settings |= {name: str(value) if isinstance(value, Path) else value for name, value in settings.items()}
        if self.settings:
            (self.root / "npubuild.yaml").write_text(yaml.safe_dump(self.settings))

    def recipe(self, text, name="hello"):
        self.configure(recipes="./recipes")
        return write(self.root / "recipes" / f"{name}.yaml", f"name: {name}\n{textwrap.dedent(text)}")

    def runs(self):
        return runs(Layout(self.root, self.root, self.root))

    def run(self, *words, status=0, env=None, before=(), has_a_bug=False, **options):
        earlier = self.runs()
        options = {"cwd": self.root, **({} if "input" in options else {"stdin": subprocess.DEVNULL}), **options}
        done = subprocess.run(
            [*before, *self.command, *map(str, words)],
            env={**os.environ, **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            **options,
        )
        output = done.stdout.decode(errors="replace")
        assert status is None or done.returncode == status, output
        assert "npubuild/commands/main.py" not in output, output
        assert has_a_bug == ("this is a bug in npubuild" in output), output
        return Result(
            done.returncode, output, [e for run in self.runs() if run not in earlier for e in read_events(run)]
        )

    def json(self, *words, status=0, **options):
        options = {"cwd": self.root, "capture_output": True, "text": True, **options}
        done = subprocess.run([*self.command, *map(str, words), "--json"], **options)
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout)

    def start(self, *words, before=(), **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.STDOUT, **options}
        return subprocess.Popen([*before, *self.command, *map(str, words)], cwd=self.root, **options)

    def log(self, step):
        return next(path for run in self.runs() if (path := log_path(run, step)).exists()).read_text(errors="replace")

    def python(self, code):
        return self.run("exec", "--", "python", "-c", f"import torch, torch_npu\n{code}").output.strip()

    @property
    def wheel(self):
        return max(self.root.glob("dist/torch_npu-*.whl"), key=lambda path: path.stat().st_mtime_ns)

    @property
    def sha256(self):
        return sha256_of(self.wheel)

    @property
    def lock(self):
        return yaml.safe_load((self.root / "npubuild.lock").read_text())

    @property
    def manifest(self):
        return json.loads(Path(f"{self.wheel}.manifest.json").read_text())


def write(path, content, mode=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    if mode:
        path.chmod(mode)
    return path


def replace(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def members(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def archive_of(path, *entries):
    with tarfile.open(path, "w") as tar:
        for name, kind, target in entries:
            member = tarfile.TarInfo(name)
            member.type, member.linkname, member.mtime = kind, target, 1000
            tar.addfile(member, io.BytesIO())
    return path


def contents_of(folder):
    """Every file and link with its mode, .git included, but for the one file that a build may add."""
    found = {}
    for parent, folders, names in os.walk(folder):
        for path in (Path(parent, name) for name in folders + names):
            if path.is_symlink():
                found[path] = os.readlink(path)
            else:
                found[path] = (path.stat().st_mode, path.read_bytes() if path.is_file() else None)
    found.pop(Path(folder, "compile_commands.json"), None)
    return found


def clone_recursively(repository, target):
    command = ["git", "-c", "protocol.file.allow=always", "clone", "--quiet", "--recursive", repository, target]
    subprocess.run(command, check=True, capture_output=True)
    return target


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


def processes_in(folder, name=""):
    """Live processes whose current folder is in `folder`."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if (entry / "cwd").readlink().is_relative_to(folder) and name in (entry / "comm").read_text():
                found.append(int(entry.name))
        except OSError:
            continue
    return found
