"""Installs the wheel and its needs into an interpreter of the user's, and first says what that replaces."""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

from install_wheel import install_exactly
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from npubuild.api import Problem, install_offline, msg, step, users_environment
from npubuild.core import joined

_ABOUT = """
import importlib.metadata as m, json, sys
packages = {d.metadata["Name"] or "": [d.version, str(d.locate_file(""))] for d in m.distributions()}
print(json.dumps(["cp%d%d" % sys.version_info[:2], packages]))
"""
_ONLY_FOR_BUILDING = ("pip", "setuptools", "wheel")


def describe(python: str) -> tuple[str, dict[str, list[str]]]:
    with users_environment():
        ok, output = step.attempt([python, "-I", "-c", _ABOUT])
    if not ok:
        raise Problem(msg("{0} does not run: {1}", python, output), fix=msg("Correct install_into=."))
    tag, packages = json.loads(output.splitlines()[-1])
    return tag, {canonicalize_name(name): about for name, about in packages.items()}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("python")
    parser.add_argument("wheel", type=Path)
    parser.add_argument("--wheels")
    parser.add_argument("--runtime")
    parser.add_argument("requirements", nargs="*")
    args = parser.parse_intermixed_args()
    with users_environment():
        python = shutil.which(args.python) or args.python
    tag, had = describe(python)
    if f"-{tag}-" not in args.wheel.name:
        raise Problem(msg("{0} is not for {1}", args.wheel.name, python), fix=msg("Build for it: python={0}", python))
    # Only torch must be the very version. What else the interpreter has is the user's choice.
    names = {line: canonicalize_name(Requirement(line).name) for line in args.requirements}
    wanted = [
        line
        for line, name in names.items()
        if name in ("torch", "torch-npu") or name not in {*had, *_ONLY_FOR_BUILDING}
    ]
    needs = ["--find-links", args.wheels, *wanted]
    with tempfile.NamedTemporaryFile() as report:
        install_offline(python, "--dry-run", "--quiet", "--report", report.name, *needs)
        new = {
            canonicalize_name(each["metadata"]["name"]): each["metadata"]["version"]
            for each in json.load(report)["install"]
        }
    new["torch-npu"] = args.wheel.name.split("-")[1]  # type: ignore[index]
    changes = [
        msg("{0} {1} is replaced by {2}", name, had[name][0], version) for name, version in new.items() if name in had
    ]
    if "torch" not in had:
        changes.insert(0, msg("it has no torch yet"))
    elif "torch" not in new:
        changes.insert(0, msg("its torch {0} stays", had["torch"][0]))
    step.note(joined(": ", [python, joined("; ", changes)]))
    install_offline(python, *needs)
    install_exactly(python, args.wheel)
    if args.runtime:
        warning = msg(
            "this machine's libstdc++ is too old for this wheel: run {0} with LD_LIBRARY_PATH={1}", python, args.runtime
        )
        step.warn(warning)
    step.watch(*Path(describe(python)[1]["torch-npu"][1]).glob("torch_npu*.dist-info/RECORD"))


if __name__ == "__main__":
    main()
