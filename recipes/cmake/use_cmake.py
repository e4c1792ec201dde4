"""Chooses a CMake."""

import argparse
import shutil
from pathlib import Path

from npubuild.api import Problem, empty_folder, link, msg, step


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("choice")
    parser.add_argument("--built")
    args = parser.parse_args()
    choice = args.built if args.choice == "build" else args.choice
    program = shutil.which("cmake", path=None if choice == "system" else f"{choice}/bin")
    if not program:
        fix = msg("Correct the prefix, or pass cmake=build.")
        raise Problem(msg("there is no cmake for cmake={0}", choice), fix=fix)
    tools = empty_folder(Path("bin").absolute())
    link(tools / "cmake", program)
    step.watch(Path(program))
    step.made(tools / "cmake")
    step.publish(bin=tools, program=program, version=step.output([program, "--version"]).split()[2])


if __name__ == "__main__":
    main()
