"""What an edit of torch_npu's sources calls for. Any doubt means upstream's whole script."""

import json
import os
import re
import zipfile
from collections.abc import Container, Iterable, Mapping
from pathlib import Path

from npubuild.files import digest_of

TARGET = "torch_npu"
LIBRARY = "torch_npu/lib/libtorch_npu.so"
VERSION_MACRO = re.compile(rb"-D(\w+)=\"?\$\{TORCH_VERSION\}")
# Text in a file that may include a .cpp file.
NAMES_A_SOURCE = '.cpp"'
_HEADERS = (".h", ".hpp", ".hh", ".inc", ".inl")
_COMPILED = re.compile(r"(torch_npu/csrc|third_party/op-plugin/op_plugin)/.*\.cpp")
_GENERATOR_INPUT = re.compile(r".*\.(yaml|sh)|(.*/)?(torchnpugen|codegen|dvm|acl_src)/.*|version\.txt|setup\.py")
_KERNEL = re.compile(rb"NPUNative\w*Functions::(\w+)\s*\([^;{]*\{")
_INCLUDED_SOURCE = re.compile(rb'#\s*include\s*"([^"]+\.cpp)"')
Sources = Mapping[str, str]


def changed(old: Sources, new: Sources) -> list[str]:
    return sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))


def generator_inputs(tree: Path, sources: Sources) -> str:
    """The generators read no .cpp file, but for the names of the kernels defined under torch_npu/csrc/aten."""
    files = {name: digest for name, digest in sources.items() if _GENERATOR_INPUT.fullmatch(name)}
    kernels = [name for name in sources if name.startswith("torch_npu/csrc/aten/") and name.endswith(".cpp")]
    return digest_of(
        [files, sorted(os.fsdecode(found) for name in kernels for found in _KERNEL.findall(_read(tree / name)))]
    )


def why_whole(tree: Path, built: Sources, sources: Sources, wheel: Path, includers: Iterable[str]) -> str:
    """Why making the library and packing it would not be enough, or nothing if it is."""
    edited = changed(built, sources)
    for name in edited:
        if name not in built or name not in sources:
            return f"{name} was {'added' if name in sources else 'deleted'}"
        if not _COMPILED.fullmatch(name):
            return f"{name} is not one of the library's .cpp files"
    commands = tree / "build/compile_commands.json"
    if not edited or not commands.exists() or not (tree / f"build/CMakeFiles/{TARGET}.dir/build.make").exists():
        return "no edit explains this run" if not edited else "the build folder is not as expected"
    owners = [
        (entry["file"], f"CMakeFiles/{TARGET}.dir/" in entry["command"]) for entry in json.loads(commands.read_bytes())
    ]
    with zipfile.ZipFile(wheel) as packed:
        elsewhere = {Path(name).name for name in packed.namelist()}
    included = (os.fsdecode(found) for name in includers for found in _INCLUDED_SOURCE.findall(_read(tree / name)))
    elsewhere.update(map(os.path.basename, included))
    for name in edited:
        if {ours for file, ours in owners if file == str(tree / name)} != {True} or Path(name).name in elsewhere:
            return f"{name} goes into more than its own object in {Path(LIBRARY).name}"
    return ""


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def version_macros(tree: Path) -> list[str]:
    """The commit is a -D on every file, so a new commit would miss the cache on all of them."""
    return [name.decode() for name in VERSION_MACRO.findall(_read(tree / "CMakeLists.txt").replace(b'\\"', b'"'))]


def users_of(macro: str, tree: Path, names: Iterable[str]) -> list[str]:
    """The files that mention a macro, CMake's own aside."""
    texts = (name for name in names if name.endswith((".cpp", ".cc", ".c", ".py", ".in", ".yaml", *_HEADERS)))
    return [name for name in texts if macro.encode() in _read(tree / name)]


def droppable(users: Mapping[str, list[str]], tree: Path) -> dict[str, list[str]]:
    """A macro that only .cpp files mention can be left off the others. A header could carry it anywhere."""
    macros = {macro: names for macro, names in users.items() if macro != NAMES_A_SOURCE}
    plain = {macro: names for macro, names in macros.items() if all(_COMPILED.fullmatch(name) for name in names)}
    return {macro: [str(tree / name) for name in names] for macro, names in plain.items()}


def shadowing_headers(sources: Sources, old: Container[str], others: Iterable[Path]) -> list[str]:
    """The headers that are not among `old`, and have the name of another one here or in the other folders."""
    added = [name for name in sources if name.endswith(_HEADERS) and name not in old]
    if not added:
        return []
    taken = {os.path.basename(name) for name in sources.keys() - added}
    taken.update(name for folder in others for _, _, names in os.walk(folder) for name in names)
    own = [os.path.basename(name) for name in added]
    return sorted(name for name, base in zip(added, own, strict=True) if base in taken or own.count(base) > 1)
