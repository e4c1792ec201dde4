"""Each kind of stored file, damaged in several ways: a repair or a clear message, and never a wrong wheel."""

import itertools
import json
import random
import shutil
import subprocess
import time

import pytest
from harness import Workspace, replace, write

from npubuild.core.files import remove, sha256_of

MUL = "third_party/op-plugin/op_plugin/ops/MulKernelNpuOpApi.cpp"
STATE, TREE = "work/.npubuild", "work/clone/build-tree"
# A new workspace must get over any damage to these by itself.
IN_THE_CACHE = [
    *("cache/downloads/*/*", "cache/downloads/[!.]*", "cache/wheels/*/*", "cache/wheels/[!.]*", "cache/timings.json"),
    *("cache/git/*/objects/pack/*.pack", "cache/git/*/objects/pack/*.idx", "cache/git/*/refs/heads/pin"),
    *("cache/git/*/HEAD", "cache/git/*/config", "cache/git/[!.]*", "cache/ccache/?/?/*", "cache/*/.*.lock"),
    *("cache/artifacts/*/about.json", "cache/artifacts/*/artifact.tar", "cache/artifacts/[!.]*"),
    *("cache/stages/*/files.zip", "cache/stages/[!.]*"),
]
IN_THE_WORKSPACE = [
    *(f"{STATE}/{name}" for name in ("records/*.json", "records/*.pins", "settings.json", "scripts.json", "holder")),
    *(
        f"{STATE}/{name}"
        for name in ("folders/*", "entries/*", "yaml.json", "tmp/*.occasion", "tmp/*.env", "inputs/*", "workers")
    ),
    *(f"{TREE}/.npubuild/{name}" for name in ("tree.json", "checkout.json", "files.json", "states.json", "copies/*")),
    *(f"{TREE}/build/npubuild/{name}" for name in ("last-build.json", "objects/*", "watcher/watcher.*")),
    *(
        f"{TREE}/build/{name}"
        for name in ("compile_commands.json", "**/*.cpp.o", "**/build.make", "packages/torch_npu/lib/*.so")
    ),
    *("work/torch_npu/wheel/*", "work/python/venv/npubuild.json", "work/verify/library.json", "env.sh"),
    *("dist/*.whl", "dist/*.manifest.json", "dist/*.cdx.json", "npubuild.lock"),
    *("logs/2*/events.jsonl", "logs/2*/box.json", "logs/2*/*.log"),
]
COMMANDS = [
    *("list", "status", "status --json", "info torch_npu", "logs", "logs torch_npu:build", "report", "explain"),
    *("doctor", "versions", "cache", "cache --prune", "support", "stop", "help settings", "clean -n --all"),
    *("save_patch saved", "shell torch_npu:build", "exec -- true", "forget verify", "update python", "test --version"),
]


def cut_short(path, chance):
    content = path.read_bytes()
    path.write_bytes(content[: chance.randrange(len(content) + 1)])


def emptied(path, _):
    path.write_bytes(b"")


def bytes_changed(path, chance):
    """A digit becomes another digit, so that most texts can still be parsed."""
    content = bytearray(path.read_bytes())
    digits = [at for at, byte in enumerate(content) if chr(byte) in "0123456789"]
    for at in chance.sample(digits, min(len(digits), 3)):
        content[at] = ord("0") + (content[at] + 1) % 10
    if content and (not digits or chance.random() < 0.5):
        content[chance.randrange(len(content))] ^= 0xFF
    path.write_bytes(content)


def other_json(path, chance):
    values = [[], 1, None, "text", {}, {"format": 1}, {"format": []}, {"format": 1, "files": 1, "event": {}}]
    path.write_text(chance.choice([*map(json.dumps, values), "[" * 100_000]))


def a_folder(path, _):
    path.unlink()
    write(path / "inside", "")


WAYS = [cut_short, emptied, bytes_changed, other_json, a_folder]


def damage(root, pattern, way, chance):
    """Of each folder that the pattern finds, a file takes the place."""
    paths = sorted(path for path in root.glob(pattern) if not path.is_symlink())
    assert paths, pattern
    for path in paths:
        if path.is_dir():
            remove(path)
            write(path, "a file")
        else:
            path.chmod(0o644)
            way(path, chance)


def clear(result):
    assert not result.has_a_traceback, result.output
    bash_names_the_file = result.status == 127 and "env.sh: line" in result.output  # `exec` passes its status on
    assert result.status in (0, 1, 2) or bash_names_the_file, result.output
    return result


def get_over_a_damaged_cache(folder, miniatures, reference, way, seed):
    """Each seed takes another quarter of the kinds, and the first takes the git objects."""
    ws, chance = Workspace(folder, miniatures), random.Random(seed)
    shutil.copytree(reference.root / "cache", ws.root / "cache")
    for pattern in IN_THE_CACHE[(seed + 1) % 4 :: 4]:
        if any(ws.root.glob(pattern)):
            damage(ws.root, pattern, way, chance)
    assert not ws.run().has_a_traceback
    assert ws.sha256 == reference.sha256
    assert ws.run().ran == []


@pytest.mark.parametrize(("way", "seed"), [(bytes_changed, 0), (a_folder, 1)])
def test_a_new_workspace_gets_over_a_damaged_cache(tmp_path, miniatures, reference, way, seed):
    get_over_a_damaged_cache(tmp_path, miniatures, reference, way, seed)


@pytest.mark.slow
def test_every_way_of_damage_to_every_part_of_the_cache(tmp_path, miniatures, reference):
    for way, seed in itertools.product(WAYS, range(4)):
        get_over_a_damaged_cache(tmp_path / f"{way.__name__}-{seed}", miniatures, reference, way, seed)


class Victim:
    """A built workspace with one edit to come, which is put back as it was before each damage."""

    def __init__(self, ws, spare):
        self.ws, self._spare = ws, spare
        ws.run("rpc=false")
        ws.run("update", "clone:fetch")
        time.sleep(2)  # the hashes of newer files are not noted
        write(ws.clone / "torch_npu/mine.py", "")
        ws.run()
        self.first = ws.sha256
        subprocess.run(["cp", "-a", ws.root, spare], check=True)
        self.edit()
        ws.run()
        self.edited = ws.sha256

    def edit(self):
        replace(self.ws.clone / MUL, "a * b", "a * b + 1")

    def put_back(self):
        remove(self.ws.root)
        subprocess.run(["cp", "-a", self._spare, self.ws.root], check=True)

    def build(self, expected):
        """Returns the message if it was refused. A step may say that it has repaired something and must run again."""
        for _ in range(2):
            result = clear(self.ws.run(status=None))
            if not result.status:
                assert self.ws.sha256 == expected
                assert self.ws.manifest["sha256"] == sha256_of(self.ws.wheel)
                return ""
        return result.output


@pytest.fixture(scope="module")
def victim(tmp_path_factory, miniatures, reference):
    folder = tmp_path_factory.mktemp("damage")
    shutil.copytree(reference.root / "cache", folder / "ws/cache", ignore=shutil.ignore_patterns("stages"))
    return Victim(Workspace(folder / "ws", miniatures), folder / "spare")


def repair_or_name(victim, pattern, way):
    """Each way of damage meets another fifth of the commands, and then a build after an edit."""
    chance = random.Random(pattern)
    commands = chance.sample(COMMANDS, len(COMMANDS))
    victim.put_back()
    damage(victim.ws.root, pattern, way, chance)
    for command in commands[WAYS.index(way) :: len(WAYS)]:
        clear(victim.ws.run(*command.split(), status=None))
    victim.edit()
    if message := victim.build(victim.edited):
        is_a_persons_to_mend = way is a_folder or pattern in ("npubuild.lock", "env.sh") or "format" in message
        assert is_a_persons_to_mend, (pattern, way.__name__, message)
        assert "/" in message or "lock" in message


@pytest.mark.parametrize(
    ("pattern", "way"),
    [
        (f"{STATE}/inputs/*", cut_short),
        (f"{TREE}/build/npubuild/last-build.json", bytes_changed),
        ("dist/*.whl", emptied),
    ],
)
def test_a_damaged_file_of_the_workspace_is_repaired_or_named(victim, pattern, way):
    repair_or_name(victim, pattern, way)


@pytest.mark.slow
def test_every_way_of_damage_to_every_file_of_the_workspace(victim):
    for pattern, way in itertools.product(IN_THE_WORKSPACE, WAYS):
        repair_or_name(victim, pattern, way)


def test_a_workspace_survives_damage_to_all_its_files_at_once(victim):
    victim.put_back()
    chance = random.Random(0)
    for pattern in IN_THE_WORKSPACE:
        if pattern not in ("npubuild.lock", "env.sh"):
            damage(victim.ws.root, pattern, chance.choice([cut_short, emptied, other_json]), chance)
    for command in ("list", "status", "logs", "report", "support"):
        clear(victim.ws.run(command, status=None))
    assert victim.build(victim.first) == ""


def test_a_merge_conflict_in_the_lock_is_named(ws):
    write(ws.root / "npubuild.lock", "format: 1\n<<<<<<< HEAD\npins: {}\n=======\npins: {a: {}}\n>>>>>>> theirs\n")
    assert "npubuild.lock:2: it has a merge conflict" in ws.run("list", status=2).output


needs_mounts = pytest.mark.skipif(
    subprocess.run(["unshare", "-r", "-m", "true"]).returncode != 0, reason="needs mounts"
)


def recover_from_a_full_disk(tmp_path, miniatures, reference, kib):
    ws = Workspace(tmp_path / "outside", miniatures)
    small = tmp_path / "small"
    script = f"""
        mkdir {small}; mount -t tmpfs -o size={kib}k none {small}
        "$@" workspace={small} || true
        mount -o remount,size=200m {small}; echo THERE IS ROOM
        "$@" workspace={small}; sha256sum {small}/dist/*.whl
    """
    result = ws.run(before=["unshare", "-r", "-m", "sh", "-ec", script, "sh"])
    while_full, _, afterwards = result.output.partition("THERE IS ROOM")
    assert "npubuild/engine" not in result.output
    assert any(words in while_full for words in ("disk is full", "No space left", "passed   verify:device")), while_full
    assert reference.sha256 in afterwards


@needs_mounts
def test_the_build_recovers_from_a_full_disk(tmp_path, miniatures, reference):
    recover_from_a_full_disk(tmp_path, miniatures, reference, 400)


@needs_mounts
@pytest.mark.slow
def test_the_build_recovers_wherever_the_disk_fills_up(tmp_path, miniatures, reference):
    for kib in range(4, 4000, 160):
        recover_from_a_full_disk(tmp_path / str(kib), miniatures, reference, kib)


@pytest.mark.parametrize("redirection", [">&-", "> /dev/full", "| true", "<&- 2>&-"])
def test_a_closed_or_full_output_gives_no_traceback(ws, redirection):
    ws.recipe("steps: [{name: a, run: 'seq 100000'}]")
    for command in ("hello", "logs", "report", "list -q", "info hello", "tabcompletion", "explain"):
        shell = ["sh", "-c", f'"$@" {redirection}', "sh"]
        assert not ws.run(*command.split(), before=shell, status=None).has_a_traceback
    assert ws.run("hello").ran == []
