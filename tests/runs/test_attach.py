"""A build outlives its terminal, and other commands can watch it or stop it."""

import json
import os
import pty
import signal
import subprocess

import pytest
from harness import COMMAND, processes_in, wait_for, write

WAITS = """
steps:
  - {name: a, run: ':'}
  - name: b
    run: |
      echo '[ 41%] Building'; touch started
      until test -e {{ workspace }}/go; do sleep 0.05; done
  - {name: c, run: 'echo the last step; exit $(cat {{ workspace }}/go)'}
"""


def begun(ws, **options):
    ws.recipe(WAITS)
    run = ws.start("hello", **options)
    wait_for((ws.root / "work/hello/started").exists)
    return run


def attached(ws):
    second = ws.start("hello", stdout=subprocess.PIPE)
    assert b"running already" in second.stdout.readline()
    return second


def go_on(ws, status=0):
    write(ws.root / "draft", str(status)).rename(ws.root / "go")


@pytest.mark.parametrize("status", [0, 1])
def test_a_build_outlives_its_terminal(ws, status):
    ws.recipe(WAITS)
    ours, theirs = pty.openpty()
    subprocess.run(["stty", "cols", "80", "rows", "24"], stdin=theirs, check=True)
    # As under sshd: the terminal is the session's own, so closing it sends a real hang-up.
    terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    first = subprocess.Popen(["setsid", "--ctty", *COMMAND, "hello"], cwd=ws.root, **terminal)
    os.close(theirs)
    seen = b""
    while b"[2/3] hello:b  41%|" not in seen:
        seen += os.read(ours, 4096)
    os.close(ours)

    second = attached(ws)
    go_on(ws, status)
    output = second.stdout.read().decode()
    assert (first.wait(), second.wait()) == (status, status)
    assert "[3/3]" in output
    assert "report.html" in output
    assert len(ws.runs()) == 1


def test_a_reader_that_is_gone_does_not_stop_the_build(ws):
    run = begun(ws, stdout=subprocess.PIPE)
    run.stdout.close()
    go_on(ws)
    assert run.wait() == 0

    ws.recipe("steps:\n" + "".join(f"  - {{name: s{n}, doc: {'x' * 40000}, run: touch {n}}}\n" for n in range(4)))
    run = ws.start("hello", stdout=subprocess.PIPE)
    wait_for((ws.root / "work/hello/3").exists)
    wait_for(lambda: "under way" not in ws.run("status", "hello").output)
    run.stdout.read()
    assert run.wait() == 0


def test_other_commands_see_a_run_that_is_under_way(ws):
    run = begun(ws)
    assert f"pid {run.pid}" in ws.run("hello:a", status=2).output
    assert f"上的进程 {run.pid}，" in ws.run("status", "hello", "language=zh").output
    wait_for(lambda: "[2/3] 41%" in ws.run("status", "hello").output)
    status = json.loads(ws.run("status", "hello", "--json").output)
    assert [step["state"] for step in status["steps"]] == ["done", "running", "may run"]
    assert (status["up_to_date"], status["run"]["steps"][0]["done"]) == (False, 41)
    assert (
        json.loads(ws.run("list", "hello", "--json").output)["tasks"]["hello"]["steps"]["hello:b"]["state"] == "running"
    )
    follower = ws.start("logs", stdout=subprocess.PIPE)
    assert b"hello:b" in follower.stdout.readline()
    go_on(ws)
    assert b"\nthe last step\n" in follower.stdout.read()
    assert (run.wait(), follower.wait()) == (0, 0)
    assert json.loads(ws.run("status", "hello", "--json").output)["up_to_date"]


def test_a_second_terminal_can_end_the_run(ws):
    run = begun(ws)
    assert "Stopped: pid" in ws.run("stop").output
    assert run.wait() == 130
    assert not processes_in(ws.root)
    assert "Nothing is running" in ws.run("stop").output

    (ws.root / "work/hello/started").unlink()
    run, second = begun(ws), attached(ws)
    assert b"hello:b" in second.stdout.readline()
    second.send_signal(signal.SIGINT)
    assert (run.wait(), second.wait()) == (130, 130)
