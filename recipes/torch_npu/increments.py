"""What an edit of torch_npu's sources calls for. Any doubt means upstream's whole script."""

import json
import os
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from npubuild.api import differing, digest_of

TARGET = "torch_npu"
LIBRARY = "torch_npu/lib/libtorch_npu.so"
VERSION_MACRO = re.compile(rb"-D(\w+)=\"?\$\{TORCH_VERSION\}")
# Text in a file that may include a .cpp file.
NAMES_A_SOURCE = '.cpp"'
_HEADERS = (".h", ".hpp", ".hh", ".inc", ".inl")
_COMPILED = re.compile(r"(torch_npu/csrc|third_party/op-plugin/op_plugin)/.*\.cpp")
# The generators write into these folders, so a file there may be one that they replace.
_AMONG_GENERATED = re.compile(r"(torch_npu/csrc/aten|third_party/op-plugin/op_plugin)/[^/]*|.*/Struct\w*\.cpp")
_GENERATOR_INPUT = re.compile(r".*\.(yaml|sh)|(.*/)?(torchnpugen|codegen|dvm|acl_src)/.*|version\.txt|setup\.py")
_KERNEL = re.compile(rb"NPUNative\w*Functions::(\w+)\s*\([^;{]*\{")
_INCLUDED_SOURCE = re.compile(rb'#\s*include\s*"([^"]+\.cpp)"')
Sources = Mapping[str, str]
# From a source's name to its bytes, which are empty if there is no such source.
Reader = Callable[[str], bytes]


def generator_inputs(sources: Sources, read: Reader) -> str:
    """The generators read no .cpp file, but for the names of the kernels defined under torch_npu/csrc/aten."""
    files = {name: content for name, content in sources.items() if _GENERATOR_INPUT.fullmatch(name)}
    kernels = []
    for name in sources:
        if name.startswith("torch_npu/csrc/aten/") and name.endswith(".cpp"):
            kernels += _KERNEL.findall(read(name))
    return digest_of([files, sorted(map(os.fsdecode, kernels))])


def reason_in_edits(tree: Path, built: Sources, sources: Sources, wheel: Path, includers: Iterable[str]) -> str:
    """Why making the library and packing it would not be enough, or nothing if it is."""
    edited = differing(built, sources)
    if not edited:
        return "no edit explains this run"
    for name in edited:
        if name not in built:
            return f"{name} was added"
        if name not in sources:
            return f"{name} was deleted"
        if not _COMPILED.fullmatch(name) or _AMONG_GENERATED.fullmatch(name):
            return f"{name} is not one of the library's plain .cpp files"
    commands = tree / "build/compile_commands.json"
    if not commands.exists() or not (tree / f"build/CMakeFiles/{TARGET}.dir/build.make").exists():
        return "the build folder is not as expected"
    only_in_library = _only_in_library(commands)
    used_elsewhere = _packed_or_included(tree, wheel, includers)
    for name in edited:
        if str(tree / name) not in only_in_library or Path(name).name in used_elsewhere:
            return f"{name} goes into more than its own object in {Path(LIBRARY).name}"
    return ""


def _only_in_library(commands: Path) -> set[str]:
    """The files that are compiled for the library, and for no other target."""
    library, others = set[str](), set[str]()
    for entry in json.loads(commands.read_bytes()):
        if f"CMakeFiles/{TARGET}.dir/" in entry["command"]:
            library.add(entry["file"])
        else:
            others.add(entry["file"])
    return library - others


def _packed_or_included(tree: Path, wheel: Path, includers: Iterable[str]) -> set[str]:
    """The names, without folders, of the wheel's files and of the .cpp files that another file includes."""
    with zipfile.ZipFile(wheel) as packed:
        names = packed.namelist()
    for includer in includers:
        names += map(os.fsdecode, _INCLUDED_SOURCE.findall((tree / includer).read_bytes()))
    return set(map(os.path.basename, names))


def version_macros(cmake_lists: bytes) -> list[str]:
    """The commit is a -D on every file, so a new commit would miss the cache on all of them."""
    return [name.decode() for name in VERSION_MACRO.findall(cmake_lists.replace(b'\\"', b'"'))]


def users_of(text: str, names: Iterable[str], read: Reader) -> list[str]:
    """The files that mention a text, CMake's own aside."""
    candidates = (name for name in names if name.endswith((".cpp", ".cc", ".c", ".py", ".in", ".yaml", *_HEADERS)))
    return [name for name in candidates if text.encode() in read(name)]


def droppable(users: Mapping[str, list[str]], tree: Path) -> dict[str, list[str]]:
    """A macro that only .cpp files mention can be left off the others. A header could carry it anywhere."""
    found = {}
    for macro, names in users.items():
        if macro != NAMES_A_SOURCE and all(map(_COMPILED.fullmatch, names)):
            found[macro] = [str(tree / name) for name in names]
    return found


def ambiguous_headers(sources: Sources, other_folders: Iterable[Path]) -> list[str]:
    """The headers that have the name of another one, here or in the other folders."""
    headers = [name for name in sources if name.endswith(_HEADERS)]
    counts = Counter(map(os.path.basename, headers))
    for folder in other_folders:
        for _, _, names in os.walk(folder):
            counts.update(names)
    return sorted(name for name in headers if counts[os.path.basename(name)] > 1)
