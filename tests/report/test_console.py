import os
import pty
import re
import subprocess

from harness import wait_for, write

from npubuild.report.console import Console


def test_a_terminal_gets_a_bar_and_a_pipe_plain_lines(ws):
    ws.recipe("""steps: [{name: a, run: "echo '[ 41%] Building'; until test -e go; do sleep 0.05; done"}]""")
    ours, theirs = pty.openpty()
    subprocess.run(["stty", "cols", "80", "rows", "24"], stdin=theirs, check=True)
    run, seen = ws.start("hello", stdout=theirs), b""
    os.close(theirs)
    while b" 41%|" not in seen:
        seen += os.read(ours, 4096)
    write(ws.root / "work/hello/go", "")
    assert run.wait() == 0
    os.close(ours)
    ws.run("forget", "hello")
    assert not re.search("[\r\x1b]", ws.run("hello").output)


def test_a_pipe_gets_a_heartbeat(capsys):
    console, seen = Console("en", heartbeat=0.01), []
    console({"event": "start", "step": "gcc:make", "doc": "", "reasons": [], "time": 0})
    console({"event": "progress", "step": "gcc:make", "done": 1, "total": 4, "unit": "%"})
    wait_for(lambda: seen.append(capsys.readouterr().out) or re.search(r"running +gcc:make .* 25%", "".join(seen)))
    console.close()
