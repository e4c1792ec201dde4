"""Builds the wheel in the build tree: through upstream's ci/build.sh, or after a plain edit, with make alone."""

import argparse
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict

import increments
import signposts
import upstream_tools
import wheel_file

from npubuild.api import (
    Launcher,
    Problem,
    build_tree_for,
    changed_outside,
    differing,
    digest_of,
    empty_folder,
    objects_that_read,
    probe_python,
    remove,
    set_aside,
    sha256_of,
    step,
    store,
    users_environment,
)

# generate_code.sh, gencode.sh and build_stub.sh report only their last command.
_SWALLOWED = re.compile(
    rb"^Traceback \(most recent call last\)|: (fatal )?error: |: command not found|^\w+Error: |\d+ Killed "
)
_BUILD_FOLDERS = ("/build", "/dist")
_UNUSED = ("third_party/op-plugin/examples",)


class State(TypedDict, total=False):
    # The sources at the last attempt, and at the last build that finished.
    attempted: dict[str, str]
    built: dict[str, str]
    # What the last attempt left among the sources. It is None while one runs, and after a kill.
    output: dict[str, str] | None
    # The generators' inputs when they last finished, and --against when the build did.
    generated_for: str
    against: str
    # For each of a few texts, the files that mention it.
    users: dict[str, list[str]]
    ambiguous_headers: list[str]
    # When the headers outside the sources were last looked at.
    looked_outside: float
    # The files that have been compiled without CMake's scan for includes.
    unscanned: list[str]
    # Where the editor and gdb have been led.
    checkout: str
    wheel: str
    sha256: str


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    for name in ("work", "venv", "gcc-home", "ccache"):
        parser.add_argument(f"--{name}", type=Path)
    for name in ("python", "gcc-identity", "cmake", "distcc"):
        parser.add_argument(f"--{name}")
    parser.add_argument("--against", help="all but the sources that a finished build must share to go on from it")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--pch", action="store_true")
    parser.add_argument("--upstream", action="append", default=[], help="a flag for ci/build.sh")
    for name in ("marker", "workspace"):
        parser.add_argument(f"--{name}", help="has no effect; copies of the first release's recipe pass it")
    return parser.parse_args()


class Build:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.tree = build_tree_for(Path.cwd(), spare=args.work / "tree")
        self.root, self.folder = self.tree.root, self.tree.root / "build"
        self.sources = self.tree.files_used(_UNUSED)
        self.generator_inputs = increments.generator_inputs(self.sources, self.tree.read)
        self.compiler = os.environ["CXX"]
        if self.tree.forget_the_future():
            step.note("some files are dated in the future, so the build starts again")
        # In the step's folder, so that it is forgotten when that is emptied.
        self._file = Path("build/npubuild/state.json").absolute()
        self.state = store.load_as(self._file, State) or State()
        if not self.state:
            self.tree.reset()

    def remember(self, changes: State) -> None:
        self.state |= changes
        store.save(self._file, self.state, indent=None)

    def run(self) -> None:
        self.take_in_edits()
        launcher, jobs = self.set_up_tools()
        wheel = self.args.work / "wheel" / self.state.get("wheel", "none")
        reason = self.reason_for_full_build(wheel)
        self.remember(State(output=None))
        started = time.monotonic()
        try:
            if reason:
                packed, replaced = self.run_full_build(reason, jobs), {}
            else:
                packed, replaced = wheel, self.make_library(jobs)
        finally:
            step.measured(**launcher.figures(), upstream_seconds=time.monotonic() - started)
            self.remember(State(output=self.output()))
            if reason or self.state.get("checkout") != self.tree.origin["checkout"]:
                signposts.lead_to_checkout(self.tree, self.args.work, self.compiler)
                self.remember(State(checkout=self.tree.origin["checkout"]))
        if reason:
            wheel = empty_folder(wheel.parent) / packed.name
        wheel_file.repack(packed, wheel, int(os.environ["SOURCE_DATE_EPOCH"]), replaced)
        sha256 = sha256_of(wheel)
        self.remember(State(built=self.sources, against=self.args.against, wheel=wheel.name, sha256=sha256))
        step.made(wheel)
        step.publish(wheel=wheel, sha256=sha256)

    def output(self) -> dict[str, str]:
        """What builds have added, changed or deleted among the sources."""
        return self.tree.build_output([*_BUILD_FOLDERS, "__pycache__"])

    def take_in_edits(self) -> None:
        """Makes sure that make and the caches see every change since the last attempt."""
        old = self.state.get("attempted", {})
        edited = differing(old, self.sources)
        if old:
            self.touch(edited)
            self.remove_stale_objects(edited)
        if old.keys() != self.sources.keys():
            self.look_for_ambiguous_headers()
        users = {}
        for text in (*increments.version_macros(self.tree.read("CMakeLists.txt")), increments.NAMES_A_SOURCE):
            known = self.state.get("users", {}).get(text)
            if known is None:
                users[text] = increments.users_of(text, self.sources, self.tree.read)
            else:
                users[text] = sorted({*set(known) - set(edited), *increments.users_of(text, edited, self.tree.read)})
        self.state.setdefault("looked_outside", time.time())
        self.remember(State(attempted=self.sources, users=users))

    def touch(self, names: Iterable[str]) -> None:
        for path in filter(Path.is_file, (self.root / name for name in names)):
            os.utime(path)

    def remove_stale_objects(self, edited: Iterable[str]) -> None:
        """Those that CMake's scan misses: it reads neither torch's headers, nor ours that only torch's include."""
        now = time.time()
        outside = changed_outside(self.folder, self.root, self.state.get("looked_outside", 0))
        inside = (self.root / name for name in edited if not name.endswith(".cpp"))
        for made in objects_that_read(self.folder, [*outside, *inside]):
            made.unlink()
        if outside:
            step.note(f"{outside[-1]} has changed, outside the sources")
            self.state["built"] = {}
        self.state["looked_outside"] = now

    def look_for_ambiguous_headers(self) -> None:
        """A new header with an old one's name may be found in its place, unseen by make and ccache."""
        torch = self.args.venv.glob("lib/*/site-packages/torch/include")
        ambiguous = increments.ambiguous_headers(self.sources, torch)
        if set(ambiguous) - set(self.state.get("ambiguous_headers", ambiguous)):
            step.note("a new header may hide an old one, so every file is compiled again")
            for pattern in ("**/*.o", "**/depend.internal", "npubuild/headers"):
                for path in list(self.folder.glob(pattern)):
                    remove(path)
            self.state["built"] = {}
        self.state["ambiguous_headers"] = ambiguous

    def set_up_tools(self) -> tuple[Launcher, int]:
        args, tools = self.args, self.args.work / "bin"
        # The second is upstream's own map, which GCC 11 would otherwise let the first override.
        maps = {str(self.root): ".", f"{self.root}/": "", str(args.venv): "/venv", str(args.venv.resolve()): "/venv"}
        if args.gcc_home != Path("/usr"):
            maps[str(args.gcc_home)] = "/gcc"
        launcher = Launcher(
            compilers={"gcc": os.environ["CC"], "g++": self.compiler},
            identity=args.gcc_identity,
            salt=digest_of(self.state["ambiguous_headers"]),
            build=self.folder,
            prefix_maps=maps,
            macros=increments.droppable(self.state["users"], self.root),
            jobs=args.jobs,
            precompile=args.pch,
            object_cache=args.ccache,
            workspace=args.work.parent,
            distcc_hosts=[host for host in args.distcc.split(",") if host],
        )
        env, jobs = launcher.install(tools)
        with users_environment():  # the launcher runs on npubuild's own Python, which may need its library path
            own = probe_python(sys.executable) if "LD_LIBRARY_PATH" in os.environ else None
        if own and own.library_path:
            env["LD_LIBRARY_PATH"] = f"{os.environ.get('LD_LIBRARY_PATH', '')}:{own.library_path}".lstrip(":")
        upstream_tools.write_tools(tools, args.cmake)
        # The venv stays as it is: a Python that is started through a link elsewhere is not in its venv.
        rest = ":".join(folder for folder in os.get_exec_path() if folder != f"{args.venv}/bin")
        path = f"{tools}:{args.venv}/bin:{upstream_tools.path_without_hidden(rest, args.work / 'path')}"
        step.share_environment({**env, "PATH": path, "MAX_JOBS": str(jobs), "CMAKE_GENERATOR": "Unix Makefiles"})
        return launcher, jobs

    def reason_for_full_build(self, wheel: Path) -> str:
        """Empty if making the library and packing it is enough."""
        state, output = self.state, self.output()
        left = state.get("output")
        if left is not None and left != output:
            self.rescue([name for name in differing(left, output) if output.get(name)])
            state["generated_for"] = ""
            return "the build tree is not as the last build left it"
        is_finished = state.get("built") and left and wheel.is_file() and sha256_of(wheel) == state["sha256"]
        if not is_finished:
            return "there is no finished build to go on from"
        if state["against"] != self.args.against:
            return "the commit or a Python package has changed"
        if state["generated_for"] != self.generator_inputs:
            return "the generators' inputs have changed"
        includers = state["users"][increments.NAMES_A_SOURCE]
        return increments.reason_in_edits(self.root, state["built"], self.sources, wheel, includers)

    def rescue(self, names: list[str]) -> None:
        """These have changed between two builds: a person has taken the build tree for the checkout."""
        if names:
            shelf = set_aside(self.args.work.parent, self.root, names)
            step.warn(
                f"{len(names)} file(s) were changed in the build tree, such as {names[0]}. They are not built, "
                f"and were moved to {shelf}. Make your edits in {self.tree.origin['checkout']}"
            )

    def make_library(self, jobs: int) -> dict[str, Path]:
        """Returns the members of the last wheel that are to be replaced."""
        step.note("only .cpp files changed: skipping the generators and torchair")
        # /fast skips CMake's slow scan for includes, so the next full build must be made to scan these files.
        edited = differing(self.state["built"], self.sources)
        self.remember(State(unscanned=sorted({*self.state.get("unscanned", ()), *edited})))
        step.run(["make", f"-j{jobs}", f"{increments.TARGET}/fast"], self.folder)
        return {increments.LIBRARY: self.folder / "packages" / increments.LIBRARY}

    def run_full_build(self, reason: str, jobs: int) -> Path:
        """Returns upstream's wheel."""
        print(f"running the whole script with {jobs} jobs: {reason}")
        can_keep_generated = self.state.get("generated_for") == self.generator_inputs
        self.remember(State(built={}, generated_for=""))
        if can_keep_generated:
            self.tree.put_back(name for name in self.output() if name in self.tree.files)
        else:  # the generators never remove what they no longer write, and op-plugin's do not truncate
            self.tree.reset(keep=_BUILD_FOLDERS)
        # Upstream packs all that is in build/packages and prunes nothing, and rebuilds _C only for its one source.
        for pattern in ("dist", "build/packages", "build/temp*", "build/bdist.*"):
            for path in list(self.root.glob(pattern)):
                remove(path)
        self.touch(self.state.get("unscanned", ()))
        self.run_script()
        # Other recipes may read the sources that the script deletes.
        self.tree.put_back(name for name, content in self.output().items() if not content)
        wheels = list(self.root.glob("dist/*.whl"))
        if len(wheels) != 1:
            raise Problem(f"ci/build.sh left {len(wheels)} wheels in dist/", fix="Its output above should say why.")
        self.remember(State(unscanned=[]))
        return wheels[0]

    def run_script(self) -> None:
        command = ["bash", "ci/build.sh", f"--python={self.args.python}", *self.args.upstream]
        print("$", *command, flush=True)
        generating, failed = True, False
        with subprocess.Popen(command, cwd=self.root, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as script:
            assert script.stdout
            while line := script.stdout.readline(1 << 16):
                sys.stdout.buffer.write(line)
                sys.stdout.flush()
                if generating and upstream_tools.GENERATORS_DONE.encode() in line:
                    generating = False
                    if failed:
                        script.kill()
                        break
                    self.remember(State(generated_for=self.generator_inputs))
                elif generating and _SWALLOWED.search(line):
                    failed = True
        if failed:
            fix = "Upstream's script would go on with stale code. Fix the error above."
            raise Problem("a code generator failed", fix=fix)
        if script.returncode:
            sys.exit(script.returncode)


if __name__ == "__main__":
    Build(arguments()).run()
