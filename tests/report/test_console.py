import re

from harness import wait_for

from npubuild.report.console import Console
from npubuild.report.progress import initial_activity


def test_a_pipe_gets_plain_lines(ws):
    ws.recipe("""steps: [{name: a, run: "echo '[ 41%] Building'; sleep 1"}]""")
    assert not re.search("[\r\x1b]", ws.run("hello").output)


def test_a_pipe_gets_a_line_at_intervals(capsys):
    start = {"event": "start", "step": "s:make", "doc": "", "reasons": [], "time": 0, "number": 7, "of": 27}
    progress = {"stage": "compile", "done": 1, "total": 4, "unit": "files", "seconds_left": 90, "share": 0.25}
    console, seen = Console(lambda: [initial_activity(start) | progress], heartbeat=0.01), []
    console(start)
    line = r"running +s:make +\[7/27\] compile 1/4 files \(25% of the work\) \S+, about 1m30s left"
    wait_for(lambda: seen.append(capsys.readouterr().out) or re.search(line, "".join(seen)))
    console.close()
