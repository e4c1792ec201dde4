"""npubuild under doit."""

import shutil
import subprocess
import sys
from pathlib import Path

from harness import CHECKOUT, write

DOIT = Path(sys.executable).with_name("doit")


def output_of(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_doit_in_the_checkout_is_npubuild(ws):
    ws.recipe("steps: [{name: a, run: ':'}]")
    here = f"workspace={ws.root}"
    for words, expected in [
        (["hello:a"], "done"),
        (["list", "hello"], "hello:a  done"),
        (["status", "hello"], "1 of 1"),
        (["forget", "hello"], "run again"),
        (["clean", "hello"], "deleted"),
        (["help"], "usage: doit"),
    ]:
        assert expected in output_of(DOIT, *words, here, cwd=CHECKOUT)
    write(ws.root / "env.sh", "")
    assert output_of(DOIT, "exec", here, "--", "echo", "a=b", "--json", cwd=CHECKOUT) == "a=b --json\n"


def test_dodo_py_alone_offers_the_tasks(tmp_path):
    shutil.copy(CHECKOUT / "dodo.py", tmp_path)
    assert "build_torch_npu" in output_of(DOIT, "list", cwd=tmp_path)
