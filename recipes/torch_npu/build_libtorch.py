"""Runs upstream's build_libtorch_npu.py in the current folder, on a new copy of the sources, and packs its result."""

import argparse
import gzip
import io
import os
import platform
import tarfile
from pathlib import Path

from common.source_versions import cxx11_abi_of, installed_torch, own_versions
from options import parse_options
from project_profile import TORCH_NPU, normalise_member

from npubuild.api import BuildTree, Problem, deliver, msg, sha256_of, step
from npubuild.api.incremental import run_in_copy

_SCRIPT, _RESULT = "build_libtorch_npu.py", "libtorch_npu"
# It runs the script, and stops it before it deletes a folder that is not in its own tree.
_GUARDED = f"""
import os, runpy, sys
inside = (os.getcwd() + "/", os.path.realpath(os.environ["TMPDIR"]) + "/")
def guard(event, details):
    if event == "shutil.rmtree" and not os.path.realpath(os.fsdecode(details[0])).startswith(inside):
        print("error: {_SCRIPT} was stopped before it could delete", details[0], flush=True)
        os._exit(1)
sys.addaudithook(guard)
sys.path.insert(0, os.getcwd())
sys.argv = [os.path.abspath("{_SCRIPT}")]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def pack(folder: Path, archive: Path, epoch: int) -> None:
    """Write an archive whose bytes depend only on the content of the files."""
    with gzip.GzipFile(archive, "wb", 6, mtime=0) as packed, tarfile.open(fileobj=packed, mode="w") as tar:
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            content = normalise_member(path.name, path.read_bytes())
            member = tarfile.TarInfo(str(path.relative_to(folder.parent)))
            member.size, member.mtime = len(content), epoch
            member.mode = 0o755 if content.startswith(b"\x7fELF") else 0o644
            tar.addfile(member, io.BytesIO(content))


def main() -> None:
    parser = argparse.ArgumentParser()
    for name in ("sources", "dist"):
        parser.add_argument(f"--{name}", type=Path)
    (args, options), root = parse_options(parser), Path.cwd()
    sources = BuildTree(args.sources)
    if _SCRIPT not in sources.files:
        fix = msg("Check branch=.")
        raise Problem(msg("these sources have no {0}", _SCRIPT), where=sources.origin["checkout"], fix=fix)
    python = str(options.venv / "bin/python")
    abi = cxx11_abi_of(python)
    step.share_environment({"_GLIBCXX_USE_CXX11_ABI": abi})  # without it the script takes 0, whatever torch has
    # The script deletes every folder that matches a line of .gitignore. One line is /build_*, which it takes from /.
    if status := run_in_copy(sources, [python, "-c", _GUARDED], options, TORCH_NPU, {".gitignore": b""}):
        raise Problem(msg("{0} exited with status {1}", _SCRIPT, status))
    version = _version(root, options.venv)
    if not (root / _RESULT / "lib/libtorch_npu.so").is_file():
        raise Problem(msg("{0} left no libtorch_npu.so", _SCRIPT), fix=msg("Its output above should say why."))
    packed = root / f"{_RESULT}-{version}-cxx11abi{abi}-linux_{platform.machine()}.tar.gz"
    pack(root / _RESULT, packed, int(os.environ["SOURCE_DATE_EPOCH"]))
    archive = deliver(packed, args.dist)
    step.watch(archive)
    step.publish(archive=archive, sha256=sha256_of(archive), abi=abi)


def _version(root: Path, venv: Path) -> str:
    own = own_versions(root)
    return str(own[0]) if len(own) == 1 else installed_torch(venv)


if __name__ == "__main__":
    main()
