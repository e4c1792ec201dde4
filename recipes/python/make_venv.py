"""Makes a venv in the current folder. Its torch is a copy of its own, since upstream's generator edits it."""

import os
import re
import sys
from pathlib import Path

from npubuild.api import Problem, digest_of, empty_folder, install_offline, msg, remove, run_pip, step, store

# Each takes about 1 GiB.
MAX_EARLIER = 2
_BUILD_TOOLS = ("cmake", "ninja")
_CONTENTS = "npubuild.json"


def _name(wheel: str) -> str:
    return Path(wheel).name.split("-")[0]


def swap_torch(venv: Path, base: str, old: str, new: str) -> None:
    """Put away the venv of the old torch, and bring back that of the new one if it was here before."""
    earlier = venv.with_name("earlier-venvs")
    leaving, returning = (earlier / digest_of([str(venv), base, torch])[:16] for torch in (old, new))
    # The list goes first and comes back last, so half a venv never counts as one.
    if (venv / _CONTENTS).exists():
        empty_folder(leaving)
        (venv / _CONTENTS).rename(leaving / "unfinished.json")
        for entry in list(venv.iterdir()):
            entry.rename(leaving / entry.name)
        (leaving / "unfinished.json").rename(leaving / _CONTENTS)
    if (returning / _CONTENTS).exists() and not any(venv.iterdir()):
        (returning / _CONTENTS).rename(returning / "unfinished.json")
        for entry in list(returning.iterdir()):
            entry.rename(venv / entry.name)
        (venv / "unfinished.json").rename(venv / _CONTENTS)
        returning.rmdir()
    for oldest in sorted(earlier.glob("[0-9a-f]" * 16), key=os.path.getmtime)[:-MAX_EARLIER]:
        remove(oldest)


def give_headers_one_time(torch: Path) -> None:
    """Give all of torch's headers the same modification time.

    For `#pragma once`, GCC takes two equal files for one if their times are in the same second. torch has such files,
    so an object's debug data would depend on how fast pip was.
    """
    installed = (torch / "version.py").stat().st_mtime_ns
    for path in torch.glob("include/**/*"):
        if path.is_file() and path.stat().st_mtime_ns != installed:
            os.utime(path, ns=(installed, installed))


def main() -> None:
    base, *wheels = sys.argv[1:]
    venv = Path.cwd()
    # A cached wheel's folder is named by its hash.
    contents = {_name(wheel): Path(wheel).resolve().parent.name for wheel in wheels}
    whole = venv / _CONTENTS
    if (old := store.load(whole).get("torch")) not in (None, contents.get("torch", "")):
        swap_torch(venv, base, old, contents.get("torch", ""))
    installed = store.load(whole)
    # Other packages change in place, since torch is by far the largest.
    keep = installed.get("torch") == contents.get("torch", "") and (venv / "bin/python").exists()
    whole.unlink(missing_ok=True)
    if not keep:
        step.run([base, "-m", "venv", "--clear", "--without-pip", venv])
    # pip goes by the version alone, and would keep the old content of a wheel that has the same name.
    replaced = [wheel for wheel in wheels if keep and installed.get(_name(wheel)) != contents[_name(wheel)]]
    if replaced:
        install_offline(str(venv / "bin/python"), "--no-deps", "--force-reinstall", *replaced)
    # A build tool that is left behind, such as ninja, would change how upstream builds.
    if keep and (unwanted := sorted(name for name in installed.keys() - contents.keys() if name in _BUILD_TOOLS)):
        run_pip(str(venv / "bin/python"), "uninstall", "--yes", *unwanted)
    install_offline(str(venv / "bin/python"), "--no-deps", *wheels)
    for about in venv.glob("lib/python*/site-packages/torch/version.py"):
        step.watch(about)  # `pip install torchvision` replaces torch, and upstream never checks
        if re.search(r"^(cuda|hip)\b.*= *['\"]", about.read_text(), re.MULTILINE):
            fix = msg("Name an index that has one with torch_index=URL.")
            raise Problem(msg("this torch is not a CPU build"), fix=fix)
        give_headers_one_time(about.parent)
    store.save(whole, {"torch": "", **contents})
    step.publish(torch=contents.get("torch", ""), contents=digest_of(contents))


if __name__ == "__main__":
    main()
