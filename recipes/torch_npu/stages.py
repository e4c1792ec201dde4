"""What each stage of the build reads, and what it made when it last read the same."""

import os
import posixpath
import re
import subprocess
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from options import Options

from npubuild.api import BuildTree, File, StageCache, digest_of, sha256_of, step

PLUGIN, TORCHAIR, DVM = "third_party/op-plugin/", "third_party/torchair/", "third_party/dvm/"
HEADERS = (".h", ".hpp", ".hh", ".inc", ".inl")
SOURCES = (".cpp", ".cc", ".c")
_GENERATOR = re.compile(rf"generate_code\.sh|{PLUGIN}gencode\.sh|({PLUGIN})?(torchnpugen|codegen)/.*")
# op-plugin's generator also builds the stub of ATB, in a folder named libs.
_GENERATORS_DATA = re.compile(
    rf"(?!{TORCHAIR}).*\.yaml|{PLUGIN}.*/libs/.*|third_party/acl_src/.*|version\.txt|setup\.py|ci/build\.sh"
)
_BUILD_SCRIPTS = (".sh", ".cmake", "CMakeLists.txt", "setup.py")
_KERNEL = re.compile(rb"NPUNative\w*Functions::(\w+)\s*\([^;{]*\{")
# These inputs of the step are not the same for every stage.
_VARYING = ("sources", "clone.commit", "clone.epoch", "settings.branch", "settings.debug_files")
# The content id of each source.
Sources = Mapping[str, str]


class Stages:
    def __init__(self, options: Options, tree: BuildTree, outside_changed: float) -> None:
        """`outside_changed` is when a header outside the sources was last seen to change."""
        self._tree = tree
        occasion = step.occasion()
        # A path in the user's variables may lead to files that no key holds, so such a build shares nothing.
        users_values = (os.environ.get(name[4:], "") for name in occasion["inputs"] if name.startswith("env."))
        shared = None if any("/" in value for value in users_values) else options.stages
        self.are_shared = shared is not None
        self._cache = StageCache(shared or tree.root / "build/npubuild/stages")
        self.afresh = occasion["afresh"]
        self.commit = tree.origin["commits"].get(".", "")
        self.epoch = int(os.environ["SOURCE_DATE_EPOCH"])

        used = tree.files_used(options.unused)
        generators = list(filter(_GENERATOR.fullmatch, used))
        named_by_generators = self._named_in(generators)
        # A script may read any file that it names, even a test or a note.
        self.named = named_by_generators | self._named_in(name for name in used if name.endswith(_BUILD_SCRIPTS))
        step.watch(*(tree.root / name for name in self.named - used.keys()))
        self.sources = used | {name: tree.files[name] for name in sorted(self.named)}

        # All that decides the result, but for the sources and the commit.
        self.setup = _setup_key(options, occasion["inputs"], outside_changed)
        read = {*generators, *filter(_GENERATORS_DATA.fullmatch, used), *named_by_generators}
        torchair = [name for name in self.sources if name.startswith(TORCHAIR)]
        self.keys = {
            "generators": self._key(read, self._kernel_names()),
            "torchair": self._key([*torchair, "CMakeLists.txt", "setup.py", "ci/build.sh"]),
            "dvm": self._key(name for name in self.sources if name.startswith(DVM)),
            "extension": self._key(["setup.py", "ci/build.sh"]),
            "wheel": self._key(self.sources, self.commit, options.debug_files),
            "times": digest_of(options.dev),
        }

    def find(self, stage: str) -> dict[str, File] | None:
        if self.afresh:
            return None
        return self._cache.find(stage, self.keys[stage], {**self.sources, **self._stamps()})

    def keep(self, stage: str, files: Mapping[str, File], replaces_sources: bool = False) -> None:
        """No stage but the wheel is known to hold a commit or the date. If one does, it serves only for those."""
        assumes = {}
        if stage not in ("wheel", "times"):
            for name, stamp in self._stamps().items():
                if any(stamp.encode() in file.data for file in files.values()):
                    assumes[name] = stamp
        if replaces_sources:
            assumes |= {name: self.sources.get(name, "") for name in files}
        self._cache.keep(stage, self.keys[stage], files, assumes)

    def _stamps(self) -> dict[str, str]:
        day = time.gmtime(self.epoch)
        stamps = {f"/commit {path}": commit[:7] for path, commit in self._tree.origin["commits"].items()}
        return stamps | {"/date": time.strftime("%b %e %Y", day)}

    def _key(self, names: Iterable[str], *more: object) -> str:
        return digest_of([self.setup, {name: self.sources.get(name) for name in names}, *more])

    def _kernel_names(self) -> list[str]:
        """The generators read no .cpp file, but for the names of the kernels defined under torch_npu/csrc/aten."""
        found = []
        for name in self.sources:
            if name.startswith("torch_npu/csrc/aten/") and name.endswith(".cpp"):
                found += _KERNEL.findall(self._tree.read(name))
        return sorted(map(os.fsdecode, found))

    def _named_in(self, scripts: Iterable[str]) -> set[str]:
        """The files that these scripts name. C++ files are left to the compiler, which lists what it reads."""
        found: set[str] = set()
        for script in scripts:
            starts = {"", posixpath.dirname(script)}
            starts.update(path for path in self._tree.origin["commits"] if script.startswith(f"{path}/"))
            for word in set(re.findall(rb"[\w./-]+", self._tree.read(script))):
                if b"." in word and not os.fsdecode(word).endswith(HEADERS + SOURCES):
                    found.update(_paths_meant_by(os.fsdecode(word), starts) & self._tree.files.keys())
        return found


def _paths_meant_by(word: str, starts: Iterable[str]) -> set[str]:
    """Its first parts may be a variable's name, as in $ROOT/README.md."""
    parts = word.split("/")
    found: set[str] = set()
    for start in starts:
        found.update(posixpath.normpath(posixpath.join(start, *parts[skipped:])) for skipped in range(len(parts)))
    return found


def _setup_key(options: Options, inputs: Mapping[str, str], outside_changed: float) -> str:
    shared = {name: value for name, value in inputs.items() if name not in _VARYING}
    return digest_of([shared, outside_changed, _edited_torch_headers(options.venv)])


def _edited_torch_headers(venv: Path) -> dict[str, str]:
    found = {}
    for record in venv.glob("lib/*/site-packages/torch-*.dist-info/RECORD"):
        include = record.parents[1] / "torch/include"
        listing = subprocess.run(["find", include, "-type", "f", "-newer", record, "-print0"], capture_output=True)
        for path in os.fsdecode(listing.stdout).split("\0")[:-1]:
            found[os.path.relpath(path, include)] = sha256_of(path)
    return found
