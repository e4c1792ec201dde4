"""Measures every figure in docs/performance.md, in one run. It takes its toolchains from the slow lane's cache."""

import argparse
import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from slow.real_inputs import RealInputs

from benchmarks import builds, overheads, snapshots


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slow-dir", default="work/slow", type=Path)
    parser.add_argument("--files", default=108, type=int, help="in the library; torch_npu has 1,082")
    parser.add_argument("--only-snapshots", action="store_true", help="needs no toolchain, and takes a minute")
    args = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # with it, a checkout is compiled again at every start
    folder = args.slow_dir.resolve() / "benchmark"
    print("| Case | Baseline | npubuild | Result | Target | |\n|---|---|---|---|---|---|", flush=True)
    print_rows(snapshots.measure(folder.with_name("benchmark-snapshots")))
    if args.only_snapshots:
        return
    warm = print_rows(builds.measure(RealInputs(args.slow_dir), folder, args.files))
    print_rows(overheads.measure(warm, folder))


def print_rows(rows):
    """Prints each row as it is measured, and returns what the measuring returns."""
    while True:
        try:
            *cells, met = next(rows)
        except StopIteration as end:
            return end.value
        print("|", " | ".join([*cells, {True: "met", False: "**missed**", None: ""}[met]]), "|", flush=True)


main()
