"""Signals, orphans, half-written files and logs."""

import os
import re
import signal
import subprocess

import pytest
from harness import processes_in, wait_for, write

from npubuild.core.files import files_under
from npubuild.engine.half_written import remove_binaries

STALLS = """
steps:
  - {name: a, run: ':'}
  - name: b
    folder: build
    run: |
      test -e finished || date +%N > finished
      test ! -e {{ workspace }}/go || { test ! -e half; exit; }
      set -m  # a process group each, as under ninja
      (trap '' TERM; echo begun; touch ../started; until test -e {{ workspace }}/go; do sleep 0.05; done) > half &
      wait
"""


def stalled(ws, **options):
    ws.recipe(STALLS)
    run = ws.start("hello", **options)
    wait_for((ws.root / "work/hello/started").exists)
    return run


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_run_can_resume_after_a_signal(ws, number):
    run = stalled(ws)
    finished = (ws.root / "work/hello/build/finished").read_text()
    run.send_signal(number)
    assert run.wait() == (-9 if number == signal.SIGKILL else 130)
    wait_for(lambda: not processes_in(ws.root))
    write(ws.root / "go", "")
    assert ws.run("hello").ran == ["hello:b"]
    assert (ws.root / "work/hello/build/finished").read_text() == finished


def test_killing_the_workers_too_leaves_no_orphan(ws):
    ws.recipe("steps: [{name: a, run: 'touch started; sleep 100'}]")
    run = ws.start("hello")
    wait_for((ws.root / "work/hello/started").exists)
    run.send_signal(signal.SIGSTOP)
    for pid in [*processes_in(ws.root / "work", "python"), run.pid]:
        os.kill(pid, signal.SIGKILL)
    run.wait()
    wait_for(lambda: not processes_in(ws.root), 20)


def test_only_half_written_binaries_are_removed(tmp_path):
    write(tmp_path / "a.c", "int main(void) { return 0; }")
    subprocess.run("gcc -c a.c; ar rc lib.a a.o; gcc a.c -o program; touch stamp", shell=True, cwd=tmp_path, check=True)
    whole = set(tmp_path.iterdir())
    for name in ("a.o", "lib.a", "program"):
        content = (tmp_path / name).read_bytes()
        write(tmp_path / f"cut-{name}", content[:-40])
        write(tmp_path / f"headless-{name}", bytes(64) + content[64:])
    write(tmp_path / "empty.o", "")
    assert len(remove_binaries(files_under(tmp_path), 0)) == 7
    assert set(tmp_path.iterdir()) == whole


def test_a_retry_does_not_trust_a_torn_object(ws):
    ws.recipe(
        "steps: [{name: a, folder: build, run: 'test -e tried || { touch tried torn.o; exit 1; }; test ! -e torn.o'}]"
    )
    ws.run("hello", status=1)
    assert "removed 1 half-written" in ws.run("hello").output


def test_memory_stays_flat_on_a_500_mb_log_that_is_not_utf_8(ws):
    ws.recipe(r"""steps: [{name: a, run: "head -c 500M /dev/zero | tr '\\0' '\\377'; printf '\\nend'"}]""")
    run = ws.start("hello")
    _, status, usage = os.wait4(run.pid, 0)
    run.returncode = status
    log = ws.root / "logs/latest/hello.a.log"
    with open(log, "rb") as file:
        head = file.read(20000).decode(errors="replace")
        file.seek(-100, os.SEEK_END)
        tail = file.read()
    size = log.stat().st_size
    log.unlink()
    assert (status, size > 500 << 20, usage.ru_maxrss < 200_000) == (0, True, True)
    assert all(f"# {label}:" in head for label in ("command", "folder", "env", "started"))
    assert re.search(rb"\xff\nend\n# ended: .* exit status 0", tail)


def test_a_script_that_is_printing_when_npubuild_dies_is_cleaned_up_too(ws):
    path = ws.recipe("steps: [{name: a, folder: build, script: noisy.py}]")
    writer = "['sh', '-c', 'trap \"\" TERM; exec > half; touch started; sleep 100']"
    write(path.with_name("noisy.py"), f"import subprocess\nsubprocess.Popen({writer})\nwhile True: print('.')")
    run = ws.start("hello")
    wait_for((ws.root / "work/hello/build/started").exists)
    run.kill()
    run.wait()
    wait_for(lambda: not processes_in(ws.root))
    assert not (ws.root / "work/hello/build/half").exists()
