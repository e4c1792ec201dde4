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


def test_test_runs_pytest_on_the_freshly_installed_wheel(cloned):
    package = cloned.clone / "torch_npu/__init__.py"
    write(package, package.read_text() + "EDITED = True\n")
    write(cloned.clone / "conftest.py", "")  # pytest puts its folder first on sys.path
    write(cloned.clone / "test/test_mine.py", CHECK)
    before = contents_of(cloned.clone)
    inside = cloned.run("test", f"workspace={cloned.root}", "test/test_mine.py", "-k", "installed", cwd=cloned.clone)
    assert "torch_npu:build" in inside.ran
    assert "1 passed, 1 deselected" in inside.output
    assert "1 failed, 2 passed" in cloned.run("test", "-q", status=1).output
    assert contents_of(cloned.clone) == before
    # As ./run leaves it, after changing to its own folder for doit.
    assert cloned.run("exec", "--", "pwd", env={"_NPUBUILD_CALLER": str(cloned.clone)}).output.strip() == str(
        cloned.clone
    )
