"""1,000 kills at random moments. Half hit npubuild alone, and half every process at once, as when a container ends."""

import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import pytest
from harness import Workspace, contents_of, processes_in, replace, wait_for, write

from npubuild.core.files import remove
from npubuild.demo.inputs import BRANCH, SUBMODULES, commit_all, git
from npubuild.engine.events import read_events, step_verdicts

pytestmark = pytest.mark.slow
MUL = "third_party/op-plugin/op_plugin/ops/MulKernelNpuOpApi.cpp"
# For each scenario: its seeds, and the kills of each seed.
PLAN = {"first build": (10, 50), "edit": (5, 50), "update": (3, 50), "upgrade": (2, 30), "clean": (2, 20)}


def seeds_of(scenario):
    return pytest.mark.parametrize("seed", range(PLAN[scenario][0]))


def test_the_plan_has_a_thousand():
    assert sum(seeds * kills for seeds, kills in PLAN.values()) == 1000


class Killer:
    def __init__(self, ws, scenario, seed):
        self.ws, self.left, self.chance = ws, PLAN[scenario][1], random.Random(f"{scenario} {seed}")
        self._finished = {}
        # Times that were taken on a busy machine are too long once it is idle, and then no kill would ever hit.
        self._pace = 1.0

    def kill_within(self, earliest, latest, *words):
        """Returns whether the command was still running. If not, it has succeeded."""
        known = self.ws.runs()
        with open(self.ws.root.parent / "output", "w+") as output:
            run = self.ws.start(*words, stdout=output)
            with suppress(subprocess.TimeoutExpired):
                run.wait(self._pace * self.chance.uniform(earliest, latest))
            everything = processes_in(self.ws.root) if self.chance.random() < 0.5 else []
            for number in (signal.SIGSTOP, signal.SIGKILL):
                for pid in everything:
                    with suppress(ProcessLookupError):
                        os.kill(pid, number)
            run.kill()
            output.seek(0)
            assert run.wait() in (0, -signal.SIGKILL), output.read()
        wait_for(lambda: not processes_in(self.ws.root))
        for folder in (each for each in self.ws.runs() if each not in known):
            self._note(folder)
        if run.returncode == 0:
            self._pace *= 0.9
            return False
        self._pace = min(1.0, self._pace * 1.1)
        self.left -= 1
        return True

    def finish(self, *words):
        known = self.ws.runs()
        self.ws.run(*words)
        for folder in (each for each in self.ws.runs() if each not in known):
            self._note(folder)
        self._finished.clear()

    def _note(self, run):
        verdicts = step_verdicts(run)
        # After a kill between a toolchain's cache entry and its record, it is restored under one of its steps' names.
        restored = {event["step"] for event in read_events(run) if event.get("doc", "").startswith("Restore ")}
        for step in verdicts.keys() & self._finished.keys():
            assert (self._finished[step], step in restored) == ("done", True), f"{step} was finished, and has run again"
        self._finished |= {step: verdict for step, verdict in verdicts.items() if verdict in ("done", "cached")}

    def forget_finished(self):
        self._finished.clear()


def seconds_of(ws, *words, **options):
    started = time.monotonic()
    ws.run(*words, **options)
    return time.monotonic() - started


def saved(ws):
    """Returns a function that puts the workspace back as it is now."""
    spare = ws.root.with_name("spare")
    subprocess.run(["cp", "-a", ws.root, spare], check=True)

    def put_back():
        remove(ws.root)
        subprocess.run(["cp", "-a", spare, ws.root], check=True)

    return put_back


@seeds_of("first build")
def test_a_first_build_survives_kills(tmp_path, miniatures, reference, seed):
    ws = Workspace(tmp_path / "ws", miniatures)
    killer, put_back = Killer(ws, "first build", seed), saved(ws)
    while killer.left:
        put_back()
        checkout, latest = None, 1.0
        while killer.left and killer.kill_within(0.2, latest):
            latest *= 1.06  # so that the longest step gets to its end too
            if checkout is None and (ws.root / "work/.npubuild/records/clone.fetch.json").exists():
                checkout = contents_of(ws.clone)
        killer.finish()
        assert checkout is None or contents_of(ws.clone) == checkout
        assert ws.sha256 == reference.sha256
        assert ws.python("print((torch.tensor([5.0]).npu() + torch.tensor([2.0]).npu()).tolist())") == "[7.0]"
        # Another workspace gets the same from what the killed runs have written to the cache.
        other = Workspace(tmp_path / "other", {**miniatures, "cache": ws.root / "cache"})
        assert "damaged" not in other.run("install:wheel").output
        assert other.sha256 == reference.sha256
        shutil.rmtree(other.root)


@seeds_of("edit")
def test_a_build_after_an_edit_survives_kills(demo, seed):
    def become(number):
        write(demo.clone / MUL, original.replace("a * b", f"a * b + {number}"))
        write(demo.clone / "torch_npu/utils/number.py", f"NUMBER = {number}\n")

    demo.configure(ccache="false" if seed % 2 else "true")
    demo.run()
    original, wheels = (demo.clone / MUL).read_text(), []
    for number in range(3):
        become(number)
        seconds = seconds_of(demo)
        wheels.append(demo.sha256)
    killer = Killer(demo, "edit", seed)
    while killer.left:
        for _ in range(min(killer.left, 5)):  # each kill is followed by another edit, or by the same once more
            become(number := killer.chance.randrange(3))
            checkout = contents_of(demo.clone)
            killer.kill_within(0.1 * seconds, seconds)
            killer.forget_finished()
            assert contents_of(demo.clone) == checkout
        killer.finish()
        assert demo.sha256 == wheels[number]
        mul = "torch.npu.call('mul', torch.tensor([3.0]), torch.tensor([2.0])).tolist()"
        assert (
            demo.python(f"from torch_npu.utils.number import NUMBER; print(NUMBER, {mul})")
            == f"{number} [{6.0 + number}]"
        )


@seeds_of("update")
def test_update(demo, upstream, seed):
    top, commits = upstream / "pytorch", []
    for name in ("one", "two"):
        git(top, "checkout", "--detach", BRANCH)
        write(top / f"torch_npu/{name}.py", "")
        write(upstream / "secure_c/NEWS", name)
        for repository in ("secure_c", "torchair", "pytorch"):
            commit = commit_all(upstream / repository, SUBMODULES[repository])
        commits.append(commit)
    demo.run("clone")
    replace(demo.clone / MUL, "a * b", "a * b + 1")
    wheels = {}
    for commit in commits:
        git(top, "update-ref", f"refs/heads/{BRANCH}", commit)
        seconds = seconds_of(demo, "update", "clone")
        demo.run()
        wheels[commit] = demo.sha256
    killer = Killer(demo, "update", seed)
    while killer.left:
        commits.reverse()
        git(top, "update-ref", f"refs/heads/{BRANCH}", commits[-1])
        remove(demo.root / "cache/git" / commits[-1])
        for _ in range(min(killer.left, 3)):
            killer.kill_within(0.3 * seconds, seconds, "update", "clone")
            killer.forget_finished()
        killer.finish("update", "clone")
        assert git(demo.clone, "rev-parse", "HEAD") == commits[-1]
        assert git(demo.clone, "status", "--porcelain") == ""
        assert git(demo.clone / "third_party/op-plugin", "status", "--porcelain") == f"M {MUL[22:]}"
        if killer.chance.random() < 0.2 or not killer.left:
            demo.run()
            assert demo.sha256 == wheels[commits[-1]]


@seeds_of("clean")
def test_clean(demo, seed):
    demo.run("clone")
    replace(demo.clone / MUL, "a * b", "a * b + 1")
    demo.run()
    wheel, checkout, put_back = demo.sha256, contents_of(demo.clone), saved(demo)
    words = ["clean", "torch_npu", "install", "python", "clone:patch"]
    dry, whole = seconds_of(demo, *words, "-n"), seconds_of(demo, *words)
    killer = Killer(demo, "clean", seed)
    while killer.left:
        put_back()
        if killer.kill_within(0.8 * min(dry, whole), whole, *words):
            assert not [name for name in demo.run().ran if name.startswith(("gcc", "cmake", "clone:fetch"))]
            assert (demo.sha256, contents_of(demo.clone)) == (wheel, checkout)


@seeds_of("upgrade")
def test_the_upgrade_from_the_first_release(first_release, miniatures, tmp_path, seed):
    ws, as_before = Workspace(tmp_path / "ws", miniatures), {"PYTHONPATH": str(first_release / "src")}
    ws.run("clone", env=as_before)
    replace(ws.clone / MUL, "a * b", "a * b + 1")
    write(ws.clone / "torch_npu/mine.py", "")
    ws.run("build_torch_npu", env=as_before)
    wheel, put_back = ws.sha256, saved(ws)
    seconds, nothing_to_do = seconds_of(ws, "gcc"), seconds_of(ws, "gcc")
    killer = Killer(ws, "upgrade", seed)
    while killer.left:
        put_back()
        for _ in range(min(killer.left, 3)):
            killer.kill_within(0.8 * min(seconds, nothing_to_do), 1.2 * seconds)
        killer.finish()
        assert ws.sha256 == wheel
        assert sum("gcc:make" in step_verdicts(run) for run in ws.runs()) == 1  # the first release's
        assert git(ws.clone, "status", "--porcelain", "--ignore-submodules") == "?? torch_npu/mine.py"
        assert git(ws.clone / "third_party/op-plugin", "status", "--porcelain") == f"M {MUL[22:]}"
