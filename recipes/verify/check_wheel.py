"""Checks a torch_npu wheel without running it."""

import argparse
import re
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

from common.wheel_file import installs_here
from packaging.utils import parse_wheel_filename

from npubuild.api import Problem, step, store

LOG_PATCH, LOG_LINE = "op_api_log", "antares-test"
_MAIN = "torch_npu/lib/libtorch_npu.so"
_MACHINES = {"x86_64": 62, "aarch64": 183}
_STUBS = ("libhccl.so", "libascendcl.so", "libacl_op_compiler.so", "libge_runner.so", "libgraph.so")


def tag_faults(name: str, python: str, arch: str) -> Iterator[str]:
    _, version, _, tags = parse_wheel_filename(name)
    interpreter = "cp" + python.replace(".", "")
    if not any(tag.interpreter == interpreter and tag.platform.endswith(f"_{arch}") for tag in tags):
        yield f"it is not tagged for {interpreter} on {arch}"
    elif not installs_here(name):
        yield "pip refuses its tag on this machine"
    if "unknown" in (version.local or ""):
        yield "its version has no commit, so git failed during the build"


def content_faults(wheel: zipfile.ZipFile, arch: str, torchair: bool, rpc: bool) -> Iterator[str]:
    names = wheel.namelist()
    wanted = [_MAIN, "torch_npu/_C."]
    if torchair:
        wanted.append("torch_npu/dynamo/torchair/")
    if rpc:
        wanted.append("torch_npu/lib/libtensorpipe")
    for start in wanted:
        if not any(name.startswith(start) for name in names):
            yield f"it has no {start}"
    libraries = [name for name in names if name.endswith(".so")]
    for name in libraries:
        with wheel.open(name) as file:
            head = file.read(20)
        if not head.startswith(b"\x7fELF") or int.from_bytes(head[18:], "little") != _MACHINES.get(arch):
            yield f"{name} is not a library for {arch}"
        if Path(name).name in _STUBS:
            yield f"it holds the build's stub {name}, which would hide CANN's"


class Library(TypedDict):
    """What was found in libtorch_npu.so. It is remembered, since most edits of Python leave that file as it was."""

    identity: str
    needed: list[str]
    patched: bool


def examine_library(wheel: zipfile.ZipFile, memory: Path | None) -> Library | None:
    if _MAIN not in wheel.namelist():
        return None
    record = b"".join(wheel.read(name) for name in wheel.namelist() if name.endswith(".dist-info/RECORD"))
    identity = f"{wheel.getinfo(_MAIN).CRC} {[row for row in record.splitlines() if _MAIN.encode() in row]}"
    known = store.load_as(memory, Library) if memory else None
    if known and known["identity"] == identity:
        return known
    content = wheel.read(_MAIN)
    if not content.startswith(b"\x7fELF"):
        return None
    with tempfile.NamedTemporaryFile() as file:
        file.write(content)
        file.flush()
        needed = re.findall(r"\(NEEDED\).*\[(?:.*/)?(.+)\]", step.output(["readelf", "-d", file.name]))
    found = Library(identity=identity, needed=needed, patched=LOG_LINE.encode() in content)
    if memory:
        store.save(memory, found)
    return found


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("wheel", type=Path)
    for name in ("python", "arch", "patches", "sources"):
        parser.add_argument(f"--{name}", default="")
    for name in ("torchair", "rpc", "release"):
        parser.add_argument(f"--{name}", action="store_true")
    args = parser.parse_args()
    # The oldest branches have no RPC framework.
    has_rpc = args.rpc and (not args.sources or Path(args.sources, "third_party/Tensorpipe").exists())
    with zipfile.ZipFile(args.wheel) as wheel:
        faults = [
            *tag_faults(args.wheel.name, args.python, args.arch),
            *content_faults(wheel, args.arch, args.torchair, has_rpc),
        ]
        library = examine_library(wheel, None if step.occasion()["afresh"] else Path("library.json"))
    if library and "libhccl.so" not in library["needed"]:
        faults.append("libtorch_npu.so is not linked to libhccl.so")
    patched = bool(library and library["patched"])
    if LOG_PATCH in args.patches.split(",") and not patched:
        faults.append(f"libtorch_npu.so lacks the patch's '{LOG_LINE}'")
    if faults:
        raise Problem("\n  ".join([f"{args.wheel.name} is not right:", *faults]), fix="Try `npubuild clean torch_npu`.")
    print(f"the wheel is {'patched' if patched else 'unpatched'}")
    if patched and args.release:
        step.warn(f"THIS RELEASE WHEEL HOLDS A DEBUGGING PATCH: every clone prints '{LOG_LINE}'. Pass patches=none")
    step.publish(patched=patched)


if __name__ == "__main__":
    main()
