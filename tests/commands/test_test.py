"""`test` and `exec` run the user's things on the installed wheel, from the user's folder."""

from harness import contents_of, write

CHECK = """
import os, subprocess, sys
import torch_npu

def test_it_is_the_installed_one():
    assert "site-packages" in torch_npu.__file__ and torch_npu.EDITED
    assert os.environ["ASCEND_HOME_PATH"]
    subprocess.run([sys.executable, "-c", "import torch_npu; assert 'site-packages' in torch_npu.__file__"], check=True)

def test_that_fails():
    assert False
"""


def test_test_runs_pytest_on_the_freshly_installed_wheel(demo):
    demo.run("clone")
    package = demo.clone / "torch_npu/__init__.py"
    write(package, package.read_text() + "EDITED = True\n")
    write(demo.clone / "conftest.py", "")  # pytest puts its folder first on sys.path
    write(demo.clone / "test/test_mine.py", CHECK)
    before = contents_of(demo.clone)
    inside = demo.run("test", f"workspace={demo.root}", "test/test_mine.py", "-k", "installed", cwd=demo.clone)
    assert "torch_npu:build" in inside.ran
    assert "1 passed, 1 deselected" in inside.output
    assert "1 failed, 2 passed" in demo.run("test", "-q", status=1).output
    assert contents_of(demo.clone) == before
    # As ./run leaves it, after changing to its own folder for doit.
    assert demo.run("exec", "--", "pwd", env={"_NPUBUILD_CALLER": str(demo.clone)}).output.strip() == str(demo.clone)


def test_a_recipe_named_test_still_runs(ws):
    ws.recipe("steps: [{name: a, run: 'true'}]", name="test")
    assert ws.run("test", "-n", "1").ran == ["test:a"]
