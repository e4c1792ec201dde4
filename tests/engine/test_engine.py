"""What runs, and why: keys, records, folders and the commands around them."""

import json
import shutil
import threading

import pytest
from harness import Workspace, replace, write

from npubuild.engine.jobs import JobPool
from npubuild.recipe.model import MemoryNeed

CHAIN = """
steps:
  - {name: a, run: echo one > a, outputs: a}
  - {name: b, run: "test ! -e {{ workspace }}/broken || { echo 'b.c:1: error: it broke'; seq 50; exit 2; }"}
  - {name: c, run: [touch, c]}
"""
ALL = ["hello:a", "hello:b", "hello:c"]


def test_a_fixed_step_is_the_first_to_run_again(ws):
    ws.recipe(CHAIN)
    broken = write(ws.root / "broken", "")
    failed = ws.run("hello", status=1)
    assert failed.ran == ALL[:2]
    for part in ("b.c:1: error: it broke", "hello.b.log", "npubuild hello"):
        assert part in failed.output
    assert "\n50\n" in ws.run("logs").output
    broken.unlink()
    assert ws.run("hello").ran == ALL[1:]
    latest = (ws.root / "logs/latest").resolve()
    assert ws.run("hello").ran == []
    assert (ws.root / "logs/latest").resolve() == latest


def test_status_only_says_which_input_changed(ws):
    path = ws.recipe(
        "settings: {n: {help: A number.}}\nsteps: [{name: a, run: 'echo {{ settings.n }}', inputs: '{{ here }}/in'}]"
    )
    write(path.with_name("in"), "1")
    ws.run("hello", "n=1")
    assert "n: 1 -> 2" in ws.run("status", "hello", "n=2").output
    write(path.with_name("in"), "2")
    assert "in changed" in ws.run("status", "hello").output
    replace(path, "echo", "echo again")
    assert "its definition changed" in ws.run("status", "hello").output
    assert len(ws.runs()) == 1


def test_only_needs_make_a_step_run_again(ws):
    base = ws.recipe("steps: [{name: a, run: echo 1}]", "base")
    ws.recipe("needs: [base]\nsteps: [{name: a, run: ':'}]", "needy")
    ws.recipe("after: [base]\nsteps: [{name: a, run: ':'}]", "later")
    assert ws.run("later", "needy").ran[0] == "base:a"
    replace(base, "echo 1", "echo 2")
    assert "waits on base:a" in ws.run("status", "needy").output
    assert ws.run("later", "needy").ran == ["base:a", "needy:a"]


def test_where_or_how_fast_a_step_runs_is_in_no_key(ws, tmp_path):
    ws.recipe("steps: [{name: a, run: 'echo {{ jobs }} {{ work }} {{ cache }}', heavy: {gib_per_job: 0.1}}]")
    ws.run("hello", "jobs=1")
    moved = Workspace(shutil.move(ws.root, tmp_path / "移动 moved"))
    assert moved.run("hello", "jobs=7", "mirrors=./m", env={"no_proxy": "x"}).ran == []


def test_a_published_value_reruns_its_readers_only_when_it_changes(ws):
    path = ws.recipe("""
    steps:
      - {name: a, run: 'echo v=1 >> "$STEP_OUTPUT"; true', publishes: v}
      - {name: b, needs: [], run: 'echo got {{ hello.v }}'}
    """)
    ws.run("hello:b")
    replace(path, "true", "echo")
    assert ws.run("hello").ran == ["hello:a"]
    replace(path, "v=1", "v=2")
    assert ws.run("hello").ran == ["hello:a", "hello:b"]
    assert "\ngot 2\n" in ws.log("hello:b")


def test_a_step_whose_output_is_gone_is_not_done(ws):
    ws.recipe(CHAIN)
    ws.run("hello")
    (ws.root / "work/hello/a").unlink()
    assert ws.run("hello").ran == ["hello:a"]
    ws.recipe("steps: [{name: a, run: ':', outputs: never}]")
    assert "did not make" in ws.run("hello", status=1).output


def test_starting_again_reaches_only_npubuilds_own_work(ws, tmp_path):
    theirs = write(tmp_path / "theirs/file", "mine")
    ws.recipe(f"""
    steps:
      - {{name: a, run: ':', outputs: {theirs}}}
      - {{name: b, folder: build, run: 'echo x >> count'}}
      - {{name: c, folder: other, run: ':'}}
    """)
    ws.run("hello")
    ws.run("forget", "hello:b")
    assert ws.run("hello").ran == ALL[1:]
    assert (ws.root / "work/hello/build/count").read_text() == "x\nx\n"
    ws.run("clean", "hello:b")
    assert ws.run("hello").ran == ALL[1:]
    assert (ws.root / "work/hello/build/count").read_text() == "x\n"
    assert "usage" in ws.run("clean", status=2).output
    ws.run("clean", "--all")
    assert theirs.exists()
    assert not (ws.root / "work/hello").exists()


def test_a_folder_is_emptied_only_for_the_inputs_named(ws, tmp_path):
    path = ws.recipe("steps: [{name: a, folder: build, fresh_on: env.*, run: 'echo x >> count'}]")
    count = ws.root / "work/hello/build/count"
    ws.run("hello")
    replace(path, "echo x", "echo y")
    ws.run("hello")
    assert count.read_text() == "x\ny\n"
    ws.run("hello", "env=CC=other")
    assert count.read_text() == "y\n"
    theirs = write(tmp_path / "theirs/file", "mine")
    replace(path, "folder: build", f"folder: {theirs.parent}")
    assert "not made by npubuild" in ws.run("hello", status=1).output
    assert theirs.exists()


def test_a_step_gets_only_the_listed_variables_of_the_user(ws, tmp_path):
    ws.recipe("exports: {PATH: [/exported], A: b}\nsteps: [{name: a, run: ':'}]", "base")
    ws.recipe("needs: [base]\nsteps: [{name: a, run: 'env; umask; cat ~/.pip/pip.conf; touch ~/litter'}]")
    write(tmp_path / "home/.pip/pip.conf", "my index\n")
    ws.run(
        "hello",
        env={"CFLAGS": "-stray", "no_proxy": "kept", "TZ": "Asia/Shanghai", "HOME": str(tmp_path / "home")},
        umask=0o77,
    )
    lines = ws.log("hello:a").splitlines()
    assert {"no_proxy=kept", "TZ=UTC", "A=b", "0022", "my index"} <= set(lines)
    assert any(line.startswith("PATH=/exported:/usr/local/sbin") for line in lines)
    assert "-stray" not in "".join(lines)
    assert not (tmp_path / "home/litter").exists()
    shell = ws.run("shell", "hello:a", input=b'echo "$A in $PWD"')
    assert f"b in {ws.root}/work/hello" in shell.output


def test_independent_steps_overlap(ws):
    meet = "touch {0}; timeout 30 sh -c 'until [ -e {1} ]; do sleep 0.02; done'"
    ws.recipe(
        f'steps: [{{name: a, run: "{meet.format("a", "b")}"}}, {{name: b, needs: [], run: "{meet.format("b", "a")}"}}]'
    )
    assert sorted(ws.run("hello").ran) == ALL[:2]


@pytest.mark.parametrize(("cpus", "gib", "jobs"), [(640, 2000, 640), (640, 64, 60), (8, 64, 8), (8, 3, 1)])
def test_jobs_follow_the_scarcer_resource(cpus, gib, jobs):
    with JobPool(cpus, gib).lease(MemoryNeed(1, 4)) as leased:
        assert leased == jobs


def test_only_heavy_steps_wait_for_the_budget():
    pool, got = JobPool(8, 100), []

    def second():
        with pool.lease(MemoryNeed(1, 0)) as jobs:
            got.append(jobs)

    with pool.lease(MemoryNeed(1, 0)), pool.lease(None):
        thread = threading.Thread(target=second)
        thread.start()
        thread.join(0.1)
        assert got == []
    thread.join()
    assert got == [8]


def test_an_artifact_is_restored_unless_damaged_forgotten_or_for_another_system(ws, tmp_path):
    text = """
    artifact: {path: out, through: b}
    steps: [{name: a, run: ':'}, {name: b, run: 'mkdir -p out; echo made > out/f'}]
    """

    def verdicts(name, *words):
        other = Workspace(tmp_path / name, {"cache": tmp_path / "cache"})
        other.recipe(text)
        result = other.run("hello", *words)
        assert (other.root / "work/hello/out/f").read_text() == "made\n"
        return [event["verdict"] for event in result.events if event["event"] == "end"]

    assert verdicts("first") == ["done", "done"]
    assert verdicts("second") == ["cached"]
    assert verdicts("second") == []
    Workspace(tmp_path / "second").run("forget", "hello:b")
    assert verdicts("second") == ["done", "done"]
    archive = next(tmp_path.glob("cache/artifacts/*/artifact.tar"))
    archive.write_bytes(archive.read_bytes().replace(b"made", b"evil"))
    assert verdicts("third") == ["done", "done"]
    assert verdicts("fourth") == ["cached"]
    assert verdicts("fifth", f"host_root={write(tmp_path / 'root/etc/os-release', 'ID=openEuler').parents[1]}") == [
        "done",
        "done",
    ]


@pytest.mark.parametrize(
    "name", ["work/.npubuild/records/hello.a.json", "work/.npubuild/settings.json", "npubuild.lock"]
)
def test_a_file_of_a_newer_format_is_left_alone(ws, name):
    ws.recipe(CHAIN)
    ws.run("hello:a")
    path = write(ws.root / name, json.dumps({"format": 99}))
    assert "Upgrade npubuild" in ws.run("hello", status=2).output
    assert json.loads(path.read_text()) == {"format": 99}


def test_a_long_chain_needs_no_recursion(ws):
    ws.recipe("steps:\n" + "".join(f"  - {{name: s{number}, run: ':'}}\n" for number in range(2000)))
    assert "0 of 2000 steps" in ws.run("status", "hello").output


def test_a_folder_stays_when_its_recipe_names_fewer_inputs(ws):
    for names in ("[env.A, env.B]", "[env.A]"):
        step = f"{{name: a, folder: build, fresh_on: {names}, env: {{A: 1, B: 2}}, run: 'echo \"{names}\" >> count'}}"
        ws.recipe(f"steps: [{step}]")
        ws.run("hello")
    assert (ws.root / "work/hello/build/count").read_text() == "[env.A, env.B]\n[env.A]\n"
