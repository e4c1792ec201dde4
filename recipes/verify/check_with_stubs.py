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
from npubuild.host.libraries import read_loading

# The interpreter has the first kind. The second is CANN's and ATB's, of which the stubs may have only a part.
_PYTHONS = re.compile(r"_?Py")
_CANNS = re.compile(r"acl[A-Za-z]|Hccl|Msprof|Aml|rt[A-Z]|_Z(T[ISV])?NK?(3atb|2ge|4gert)")


class Loading(NamedTuple):
    # The libraries that are loaded with it.
    loaded: set[str]
    # The libraries that are not found, and the symbols of CANN that the stubs lack.
    absent: list[str]
    lacking: list[str]
    # A line for each other symbol that nothing defines.
    faults: list[str]


def load(library: Path, package: Path, env_sh: str, folders: list[Path]) -> Loading:
    """As the system's loader would with every symbol bound at once, but without stopping at the first fault."""
    succeeded, said = step.attempt(activated(env_sh, "ldd", "-r", library, then=_finding(folders)))
    if not succeeded:
        return Loading(set(), [], [], [said.strip()])
    loaded, absent, undefined, _ = read_loading(said)
    if absent:
        return Loading(loaded, absent, [], [])
    lacking, faults = [], []
    for symbol, user in undefined:
        if _CANNS.match(symbol):
            lacking.append(symbol)
        elif not _PYTHONS.match(symbol) and Path(user).resolve().is_relative_to(package):
            faults.append(f"{user}: undefined symbol: {symbol}")
    return Loading(loaded, [], lacking, faults)


def one_more_stub(symbols: list[str]) -> Path:
    """The library calls some of CANN's functions that it is not linked to, such as those of the runtime."""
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
    preload = [f"LD_PRELOAD={one_more_stub(imported.lacking)}"] if imported.lacking else []
    said = run_python(args.env, IMPORT, preload, then=_finding([args.stubs]))
    require_version(said, args.wheel)


if __name__ == "__main__":
    main()
