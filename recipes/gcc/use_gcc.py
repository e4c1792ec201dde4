"""Chooses a GCC, proves that it works, and decides whether its libstdc++ must be on the library path."""

import argparse
import os
import re
import shutil
import tempfile
from pathlib import Path

from npubuild.api import Problem, digest_of, empty_folder, link, msg, sha256_of, step

PROGRAM = """\
#include <stdexcept>
int main() { try { throw std::runtime_error("caught"); } catch (const std::exception &) { return 0; } return 1; }
"""
SYSTEM_LIBRARIES = ("usr/lib64", "usr/lib/*-linux-gnu", "usr/lib")


def find(choice: str, name: str) -> Path:
    found = shutil.which(name, path=None if choice == "system" else f"{choice}/bin")
    if not found:
        fix = msg("Correct the prefix, or pass gcc=build.")
        raise Problem(msg("there is no {0} for gcc={1}", name, choice), fix=fix)
    return Path(found)


def release_of(library: Path) -> tuple[int, ...]:
    """Read the GLIBCXX version from a library's name: libstdc++.so.6.0.30 has GLIBCXX_3.4.30."""
    return tuple(map(int, re.findall(r"\.(\d+)", library.resolve().name))) if library.exists() else ()


def system_library(root: Path = Path("/")) -> Path:
    found: list[Path] = []
    for folder in SYSTEM_LIBRARIES:
        found += root.glob(f"{folder}/libstdc++.so.6")
    return max(found, key=release_of, default=root / "usr/lib64/libstdc++.so.6")


def runtime_folder(own: Path, system: Path) -> str:
    """Return the folder of GCC's own libstdc++, only if the system's is older. It must never hide a newer one."""
    return str(own.resolve().parent) if release_of(own) > release_of(system) else ""


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("choice")
    parser.add_argument("--built")
    parser.add_argument("--check-only", action="store_true")
    args = parser.parse_args()
    choice = args.built if args.choice == "build" else args.choice
    cc, cxx = find(choice, "gcc"), find(choice, "g++")
    runtime = runtime_folder(Path(step.output([cxx, "-print-file-name=libstdc++.so"])), system_library())
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "trial.cpp").write_text(PROGRAM)
        step.run([cxx, "trial.cpp", "-o", "trial"], Path(folder))
        env = dict(os.environ)
        if runtime:
            env["LD_LIBRARY_PATH"] = runtime
        step.run([f"{folder}/trial"], env=env)
    if args.check_only:
        return
    # A folder of its own, since the compiler's may hold a Python or a CMake too.
    tools = empty_folder(Path("bin").absolute())
    for name, program in {"gcc": cc, "cc": cc, "g++": cxx, "c++": cxx}.items():
        link(tools / name, program)
    parts = [cxx, *(Path(step.output([cxx, f"-print-prog-name={name}"])) for name in ("cc1", "cc1plus"))]
    parts = [path for path in parts if path.is_file()]
    step.watch(*parts, system_library())
    step.made(tools / "g++")
    step.publish(bin=tools, cc=cc, cxx=cxx, home=cxx.resolve().parents[1], runtime=runtime)
    step.publish(
        identity=digest_of([*map(sha256_of, parts)]), version=step.output([cxx, "-dumpfullversion", "-dumpversion"])
    )


if __name__ == "__main__":
    main()
