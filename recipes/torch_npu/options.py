"""What the recipes pass to build_wheel.py and build_libtorch.py."""

import argparse
from pathlib import Path


class Options(argparse.Namespace):
    work: Path
    venv: Path
    gcc_home: Path
    # Only for libtorch_npu, which is built in a copy and delivered at once.
    sources: Path
    dist: Path
    # The cache's folders for objects and for whole stages. They are None if nothing is to be shared.
    ccache: Path | None
    stages: Path | None
    python: str
    gcc_identity: str
    cmake: str
    local_version: str
    jobs: int
    pch: bool
    dev: bool
    distcc: list[str]
    # A release takes no short path and no cached stage.
    release: bool
    debug_files: list[str]
    # Flags for ci/build.sh.
    upstream: list[str]


def _words(text: str) -> list[str]:
    return [word for word in text.split(",") if word]


def read_options() -> Options:
    parser = argparse.ArgumentParser()
    for name in ("work", "venv", "gcc-home", "ccache", "stages", "sources", "dist"):
        parser.add_argument(f"--{name}", type=Path)
    for name in ("python", "gcc-identity", "cmake"):
        parser.add_argument(f"--{name}")
    for name in ("pch", "dev", "release"):
        parser.add_argument(f"--{name}", action="store_true")
    for name in ("distcc", "debug-files"):
        parser.add_argument(f"--{name}", type=_words, default=[])
    parser.add_argument("--local-version", default="")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--upstream", action="append", default=[])
    return parser.parse_args(namespace=Options())
