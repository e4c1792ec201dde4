"""A Python that was compiled by hand often lacks some modules."""

import tarfile

from harness import write

MISSING = (
    "import sys\nsys.modules.update(dict.fromkeys(['_lzma', '_bz2', '_sqlite3', '_ctypes', '_curses', '_uuid']))\n"
)


def test_a_missing_decompressor_refuses_only_its_own_archives(ws, tmp_path):
    env = {"PYTHONPATH": str(write(tmp_path / "site/sitecustomize.py", MISSING).parent)}
    for ending in ("gz", "xz"):
        with tarfile.open(ws.root / f"a.tar.{ending}", f"w:{ending}") as tar:
            tar.add(__file__, "file")
        ws.recipe(f"steps: [{{name: a, unpack: {{archive: '{ws.root}/a.tar.{ending}', into: out}}}}]", ending)
    ws.run("gz", env=env)
    assert (ws.root / "work/gz/out/file").exists()
    assert "this Python was built without lzma" in ws.run("xz", env=env, status=1).output
    for command in ("help", "list", "doctor", "support", "cache"):
        assert not ws.run(command, env=env, status=None).has_a_traceback
