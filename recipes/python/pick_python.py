"""Picks an interpreter that the release supports."""

import argparse
import re
from pathlib import Path

from npubuild.api import Problem, msg, step, users_environment
from npubuild.api.host import find_python


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--asked")
    parser.add_argument("--supported")
    parser.add_argument("--root", type=Path)
    parser.add_argument("--for-another-box", action="store_true")
    args = parser.parse_args()
    supported = args.supported.split(",")
    if args.for_another_box and re.fullmatch(r"3\.\d+", args.asked):
        if args.asked not in supported:
            fix = msg("Pass one of them as python=.")
            raise Problem(msg("this release builds for Python {0}", args.supported), fix=fix)
        step.publish(base="", version=args.asked, library_path="")
        return
    with users_environment():
        python = find_python(args.asked, supported, args.root)
    if not python.headers and not args.for_another_box:
        raise Problem(msg("{0} has no Python.h", python.path), fix=msg("Install python3-devel (python3-dev with apt)."))
    print(f"using Python {python.version}, {python.path}")
    step.watch(Path(python.path))
    step.publish(base=python.path, version=python.version, library_path=python.library_path)


if __name__ == "__main__":
    main()
