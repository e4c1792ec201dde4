"""Proves that `python` still finds the workspace's torch, and the very files of its torch_npu wheel."""

import argparse
import re
import zipfile
from pathlib import Path

from npubuild.api import Problem, msg, step

_WHERE = "import importlib.util as u; [print('found', n, u.find_spec(n).origin) for n in ('torch', 'torch_npu')]"
_FIX = msg("Run `{program} forget python:venv`, and then this task again.")


def require_the_wheels_files(wheel: Path, site: Path) -> int:
    """Check that the installed files are the wheel's, and return their number."""
    with zipfile.ZipFile(wheel) as archive:
        # pip rewrites RECORD, and moves what is in .data.
        names = [name for name in archive.namelist() if not re.search(r"^[^/]*\.data/|\.dist-info/RECORD$|/$", name)]
        for name in names:
            if not (site / name).is_file() or (site / name).read_bytes() != archive.read(name):
                raise Problem(msg("this is no longer the file of {0}", wheel.name), where=site / name, fix=_FIX)
    return len(names)


def report_conflicts() -> None:
    """Report conflicting requirements. Upstream has some, so only one about torch or torch_npu is a failure."""
    for line in step.attempt(["python", "-m", "pip", "check"])[1].splitlines():
        print(line)
        if re.match(r"vllm[-_]ascend \S+ (has requirement|requires) torch([-_]npu)?[=<>~!,]", line):
            raise Problem(line, fix=msg("Pass the branch= that `{program} versions` names for this release."))
        if " has requirement " in line or " requires " in line:
            step.warn(f"pip check: {line}")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("wheel", type=Path)
    parser.add_argument("--under", type=Path)
    args = parser.parse_args()
    site = next(args.under.glob("lib/python*/site-packages")).resolve()
    found = dict(re.findall(r"^found (\w+) (.+)$", step.output(["python", "-c", _WHERE]), re.MULTILINE))
    for name in ("torch", "torch_npu"):
        if Path(found[name]).resolve() != site / name / "__init__.py":
            raise Problem(msg("another {0} has taken the place of the workspace's", name), where=found[name], fix=_FIX)
    count = require_the_wheels_files(args.wheel, site)
    report_conflicts()
    step.note(msg("torch is the workspace's, and all {0} files of torch_npu are those of {1}", count, args.wheel.name))


if __name__ == "__main__":
    main()
