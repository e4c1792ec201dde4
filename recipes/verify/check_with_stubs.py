"""Loads the installed wheel where there is no CANN, against the stub libraries that upstream links it to.

That shows that no symbol is missing and that `import torch_npu` works. It shows nothing about a device.
"""

import argparse
import re
from pathlib import Path
from typing import NamedTuple

from check_runtime import IMPORT, require_version
from common.activated import activated, prepend, run_python

from npubuild.api import Problem, msg, step
from npubuild.api.host import parse_ldd

# The interpreter defines Python's symbols. The stubs may define only a part of CANN's and ATB's.
_PYTHONS = re.compile(r"_?Py")
_CANNS = re.compile(r"acl[A-Za-z]|Hccl|Msprof|Aml|rt[A-Z]|_Z(T[ISV])?NK?(3atb|2ge|4gert)")


class StubTrial(NamedTuple):
    # The libraries that are loaded with it.
    loaded: set[str]
    # The libraries that are not found, and the symbols of CANN that the stubs lack.
    absent: list[str]
    lacking: list[str]
    # A line for each other symbol that nothing defines.
    faults: list[str]


def load(library: Path, package: Path, env_sh: str, folders: list[Path]) -> StubTrial:
    """Load a library with all symbols bound at once, and collect every error, not only the first."""
    succeeded, said = step.attempt(activated(env_sh, "ldd", "-r", library, then=_finding(folders)))
    if not succeeded:
        return StubTrial(set(), [], [], [said.strip()])
    loaded, absent, undefined, _ = parse_ldd(said)
    if absent:
        return StubTrial(loaded, absent, [], [])
    lacking, faults = [], []
    for symbol, user in undefined:
        if _CANNS.match(symbol):
            lacking.append(symbol)
        elif not _PYTHONS.match(symbol) and Path(user).resolve().is_relative_to(package):
            faults.append(f"{user}: undefined symbol: {symbol}")
    return StubTrial(loaded, [], lacking, faults)


def stub_for(symbols: list[str]) -> Path:
    """Build a stub for the CANN functions that the library calls but is not linked to, such as the runtime's."""
    step.note(msg("the stubs lack {0} function(s) that are taken to be CANN's, such as {1}", len(symbols), symbols[0]))
    Path("more.c").write_text("".join(f"long {symbol}(void) {{ return 0; }}\n" for symbol in dict.fromkeys(symbols)))
    step.run(["gcc", "-fPIC", "-shared", "more.c", "-o", "libmore.so"])
    return Path("libmore.so").absolute()


def _finding(folders: list[Path]) -> str:
    return prepend("LD_LIBRARY_PATH", list(map(str, folders))).strip()


def main() -> None:
    parser = argparse.ArgumentParser()
    for name in ("venv", "stubs", "wheel"):
        parser.add_argument(f"--{name}", type=Path)
    parser.add_argument("--env")
    args = parser.parse_args()
    if not any(args.stubs.glob("*.so")):
        step.skip(msg("the build made no stub libraries"))
        return
    package = next(args.venv.glob("lib/python*/site-packages/torch_npu")).resolve()
    # A conda Python leads the loader to its own libraries, which ldd does not know of.
    pythons_own = (args.venv / "bin/python").resolve().parents[1] / "lib"
    folders = [args.stubs, package.parent / "torch/lib", package / "lib", pythons_own]
    # What the import loads is tried as a whole, since one library may take symbols from another that loads it.
    module = next(package.glob("_C.*so"))
    imported = load(module, package, args.env, folders)
    others = [path for path in sorted(package.rglob("*.so")) if path != module and str(path) not in imported.loaded]
    later = {path.name: load(path, package, args.env, folders) for path in others}
    if faults := [fault for each in (imported, *later.values()) for fault in each.faults]:
        print(*dict.fromkeys(faults), sep="\n")
        raise Problem(msg("a library of the wheel uses a symbol that nothing defines"))
    if imported.absent:
        step.skip(msg("the import needs {0}, which the stubs lack", imported.absent[0]))
        return
    for name, each in later.items():
        if each.absent:
            step.note(msg("{0} is not checked: it needs {1}, which the stubs lack", name, each.absent[0]))
    preload = [f"LD_PRELOAD={stub_for(imported.lacking)}"] if imported.lacking else []
    said = run_python(args.env, IMPORT, preload, then=_finding([args.stubs]))
    require_version(said, args.wheel)


if __name__ == "__main__":
    main()
