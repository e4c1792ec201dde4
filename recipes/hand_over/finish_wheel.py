"""Makes a copy of the built wheel ready for other machines. Upstream's own switches for this change it in place."""

import argparse
import os
import shutil
import zipfile
from pathlib import Path, PurePosixPath

from packaging.utils import parse_wheel_filename

from npubuild.api import Problem, empty_folder, install_offline, msg, sha256_of, step
from npubuild.api.wheels import Packer, is_installable

# These come with torch or CANN, or are in the wheel already. auditwheel must not put copies of them into it.
_NOT_BUNDLED = (
    *("c10", "torch", "torch_cpu", "torch_python", "torch_npu", "npu_profiler"),
    *("hccl", "ascendcl", "acl_op_compiler", "acl_tdt_channel", "ge_runner", "graph", "fmk_parser"),
    *("ascend_protobuf", "ascend_ml", "atb"),
)
_WHAT_TO_DO = msg(
    "A wheel cannot be for an older system than the one that builds it. GCC 13's C++ library needs glibc "
    "2.39.\n"
    "manylinux=auto takes the widest tag that fits. If there is none, build without one: manylinux="
)


def split_debug_information(wheel: Path, epoch: int) -> dict[str, bytes]:
    """Move the debug information out of the wheel's libraries. Return its files, by the paths that gdb tries."""
    stripped, debug_files = {}, {}
    with zipfile.ZipFile(wheel) as archive:
        for name in (name for name in archive.namelist() if name.endswith(".so")):
            library = empty_folder(Path("library").absolute()) / PurePosixPath(name).name
            debug = library.with_name(f"{library.name}.debug")
            library.write_bytes(archive.read(name))
            step.run(["objcopy", "--only-keep-debug", library, debug])
            step.run(["objcopy", "--strip-debug", f"--add-gnu-debuglink={debug}", library])
            stripped[name] = library.read_bytes()
            debug_files[str(PurePosixPath(name).parent / ".debug" / debug.name)] = debug.read_bytes()
    Packer(epoch).update(wheel, stripped)
    return debug_files


def repair(wheel: Path, epoch: int, args: argparse.Namespace) -> Path:
    if not shutil.which("patchelf"):
        raise Problem(msg("auditwheel needs patchelf"), fix=msg("Install the OS package patchelf."))
    tools, repaired = empty_folder(Path("auditwheel").absolute()), empty_folder(Path("repaired").absolute())
    install_offline(args.python, "--no-deps", "--target", tools, *args.tools)
    command: list[str | Path] = [args.python, "-m", "auditwheel", "repair", "--wheel-dir", repaired, wheel]
    command += [f"--exclude=lib{name}.so" for name in _NOT_BUNDLED] + ["--exclude=libgomp.so.1"]
    if args.manylinux != "auto":
        separator = "" if args.manylinux == "2014" else "_"
        command += [f"--plat=manylinux{separator}{args.manylinux}_{args.arch}", "--only-plat"]
    succeeded, said = step.attempt(command, env=os.environ | {"PYTHONPATH": str(tools)})
    print(said)
    if not succeeded:
        fix = _WHAT_TO_DO if "too-recent" in said else ""
        raise Problem(msg("auditwheel could not give the tag {0}", args.manylinux), fix=fix)
    tagged = next(repaired.glob("*.whl"))
    if not is_installable(tagged.name):
        tags = ".".join(sorted(tag.platform for tag in parse_wheel_filename(tagged.name)[3]))
        what = msg("the wheel would get the tag {0}, which pip refuses on this machine", tags)
        raise Problem(what, fix=_WHAT_TO_DO)
    wheel.unlink()
    return Packer(epoch).repack(tagged, Path.cwd())


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("wheel", type=Path)
    parser.add_argument("tools", nargs="*", help="the wheels of auditwheel and of what it needs")
    parser.add_argument("--split-debug", action="store_true")
    for name in ("manylinux", "arch", "python"):
        parser.add_argument(f"--{name}")
    args = parser.parse_intermixed_args()
    epoch = int(os.environ["SOURCE_DATE_EPOCH"])
    wheel = Path(shutil.copyfile(args.wheel, Path(args.wheel.name).absolute()))
    if args.split_debug:
        debug = Path("debug.zip").absolute()
        Packer(epoch).write_zip(debug, split_debug_information(wheel, epoch))
        step.watch(debug)
        step.publish(debug=debug)
    if args.manylinux:
        wheel = repair(wheel, epoch, args)
    step.watch(wheel)
    step.publish(wheel=wheel, sha256=sha256_of(wheel))


if __name__ == "__main__":
    main()
