"""Builds the wheel in the current folder: through upstream's ci/build.sh, or after a plain edit, with make alone."""

import argparse
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import increments
import upstream_tools
import wheel_file

from npubuild import step, store
from npubuild.actions.job import users_environment
from npubuild.compile import stale
from npubuild.compile.setup import Launcher
from npubuild.errors import Problem
from npubuild.files import digest_of, empty_folder, remove, sha256_of
from npubuild.host.pythons import probe
from npubuild.sources.repository import Repository
from npubuild.sources.tree import SourceTree, set_aside

# generate_code.sh, gencode.sh and build_stub.sh report only their last command.
_SWALLOWED = re.compile(
    rb"^Traceback \(most recent call last\)|: (fatal )?error: |: command not found|^\w+Error: |\d+ Killed "
)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    for name in ("work", "marker", "venv", "gcc-home", "workspace", "ccache"):
        parser.add_argument(f"--{name}", type=Path)
    for name in ("python", "gcc-identity", "cmake", "distcc"):
        parser.add_argument(f"--{name}")
    parser.add_argument("--against", help="all but the sources that a finished build must share to go on from it")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--pch", action="store_true")
    parser.add_argument("--upstream", action="append", default=[], help="a flag for ci/build.sh")
    return parser.parse_args()


class Build:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.root = args, Path.cwd()
        self.folder = self.root / "build"
        self.tree = SourceTree(self.root, Path(os.environ[step.STATE_VARIABLE]))
        self.sources = self.tree.built
        # In the build folder, so that it is forgotten with it.
        self._file = self.folder / "npubuild" / "state.json"
        self.state: dict[str, Any] = store.load(self._file)
        self.generator_inputs = increments.generator_inputs(self.root, self.sources)

    def remember(self, **changes: Any) -> None:
        self.state |= changes
        store.save(self._file, self.state, indent=None)

    def run(self) -> None:
        self.take_in_edits()
        launcher, jobs = self.set_up_tools()
        wheel = self.args.work / "wheel" / self.state.get("wheel", "none")
        reason, started = self.why_whole(wheel), time.monotonic()
        try:
            packed, replaced = (self.whole_script(reason, jobs), {}) if reason else (wheel, self.library_only(jobs))
        finally:
            step.measured(**launcher.figures(), upstream_seconds=time.monotonic() - started)
        wheel = (empty_folder(wheel.parent) if reason else wheel.parent) / packed.name
        wheel_file.repack(packed, wheel, int(os.environ["SOURCE_DATE_EPOCH"]), replaced)
        self.remember(
            built=self.sources, against=self.args.against, recache=False, wheel=wheel.name, sha256=sha256_of(wheel)
        )
        step.made(wheel)
        step.publish(wheel=wheel, sha256=self.state["sha256"])

    def take_in_edits(self) -> None:
        """Makes sure that make and the caches see every change since the last attempt."""
        old = self.state.get("attempted", {})
        edited = increments.changed(old, self.sources)
        self.touch(edited if old else ())  # a file that was copied back, or saved during a compile, looks old
        self.remove_stale_objects(edited if old else ())
        if old.keys() != self.sources.keys():
            self.look_for_shadows(old)
        users = {}
        for macro in (*increments.version_macros(self.root), increments.NAMES_A_SOURCE):
            known = self.state.get("users", {}).get(macro)
            found = increments.users_of(macro, self.root, self.sources if known is None else edited)
            users[macro] = sorted(set(known or ()) - set(edited) | set(found))
        self.remember(attempted=self.sources, users=users)

    def touch(self, names: Iterable[str]) -> None:
        for path in filter(Path.is_file, (self.root / name for name in names)):
            os.utime(path)

    def remove_stale_objects(self, edited: Iterable[str]) -> None:
        """Those that CMake's scan misses: it reads neither torch's headers, nor ours that only torch's include."""
        now = time.time()
        outside = stale.changed_outside(self.folder, self.root, self.state.get("looked_outside", 0))
        inside = (self.root / name for name in edited if not name.endswith(".cpp"))
        for made in stale.objects_that_read(self.folder, [*outside, *inside]):
            made.unlink()
        if outside:
            step.note(f"{outside[-1]} has changed, outside the sources")
            self.remember(built=None)
        self.state["looked_outside"] = now

    def look_for_shadows(self, old: increments.Sources) -> None:
        """A new header with an old one's name may be found in its place, unseen by make and ccache."""
        torch = list(self.args.venv.glob("lib/*/site-packages/torch/include"))
        nested = Repository(self.root).with_nested()
        committed = {prefix + name for prefix, each in nested for name in each.committed_files()}
        if old and increments.shadowing_headers(self.sources, old, torch):
            step.note("a new header may hide an old one, so every file is compiled again")
            for pattern in ("**/*.o", "**/depend.internal", "npubuild/headers"):
                for path in list(self.folder.glob(pattern)):
                    remove(path)
            self.remember(built=None, recache=True)
        # These keep this workspace's objects apart from those of others that share the cache.
        self.remember(shadows=increments.shadowing_headers(self.sources, committed, torch))

    def set_up_tools(self) -> tuple[Launcher, int]:
        args, tools = self.args, self.args.work / "bin"
        # The second is upstream's own map, which GCC 11 would otherwise let the first override.
        maps = {str(self.root): ".", f"{self.root}/": "", str(args.venv): "/venv"}
        maps |= {} if args.gcc_home == Path("/usr") else {str(args.gcc_home): "/gcc"}
        launcher = Launcher(
            compilers={"gcc": os.environ["CC"], "g++": os.environ["CXX"]},
            identity=args.gcc_identity,
            salt=digest_of(self.state["shadows"]),
            build=self.folder,
            prefix_maps=maps,
            macros=increments.droppable(self.state["users"], self.root),
            jobs=args.jobs,
            precompile=args.pch,
            object_cache=args.ccache,
            workspace=args.workspace,
            distcc_hosts=[host for host in args.distcc.split(",") if host],
        )
        env, jobs = launcher.install(tools)
        env |= {"CCACHE_RECACHE": "1"} if self.state.get("recache") else {}
        with users_environment():  # the launcher runs on npubuild's own Python, which may need its library path
            own = probe(sys.executable) if "LD_LIBRARY_PATH" in os.environ else None
        if own and own.library_path:
            env["LD_LIBRARY_PATH"] = f"{os.environ.get('LD_LIBRARY_PATH', '')}:{own.library_path}".lstrip(":")
        upstream_tools.write_tools(tools, args.cmake, args.marker)
        # The venv stays as it is: a Python that is started through a link elsewhere is not in its venv.
        rest = ":".join(folder for folder in os.get_exec_path() if folder != f"{args.venv}/bin")
        path = f"{tools}:{args.venv}/bin:{upstream_tools.path_without_hidden(rest, args.work / 'path')}"
        step.share_environment({**env, "PATH": path, "MAX_JOBS": str(jobs), "CMAKE_GENERATOR": "Unix Makefiles"})
        return launcher, jobs

    def why_whole(self, wheel: Path) -> str:
        state = self.state
        if not state.get("built") or not wheel.is_file() or sha256_of(wheel) != state["sha256"]:
            return "there is no finished build to go on from"
        if state["against"] != self.args.against:
            return "the commit or a Python package has changed"
        if state["generated_for"] != self.generator_inputs:
            return "the generators' inputs have changed"
        if not all(os.path.lexists(self.root / name) for name in self.tree.generated):
            return "a generated file is gone"
        includers = state["users"][increments.NAMES_A_SOURCE]
        return increments.why_whole(self.root, state["built"], self.sources, wheel, includers)

    def library_only(self, jobs: int) -> dict[str, Path]:
        step.note("only .cpp files changed: skipping the generators and torchair")
        self.args.marker.touch()
        # /fast skips CMake's slow scan for includes, so the next whole run must be made to scan these files.
        edited = increments.changed(self.state["built"], self.sources)
        self.remember(unscanned=sorted({*self.state.get("unscanned", ()), *edited}))
        step.run(["make", f"-j{jobs}", f"{increments.TARGET}/fast"], self.folder)
        return {increments.LIBRARY: self.folder / "packages" / increments.LIBRARY}

    def whole_script(self, reason: str, jobs: int) -> Path:
        print(f"running the whole script with {jobs} jobs: {reason}")
        regenerate = self.state.get("generated_for") != self.generator_inputs
        self.remember(built=None, generated_for=None)
        self.clear_stale_files(regenerate)
        self.touch(self.state.get("unscanned", ()))
        before = {path: path.stat().st_mtime_ns for path in self.root.glob("dist/*.whl")}
        self.run_script()
        wheels = [path for path in self.root.glob("dist/*.whl") if before.get(path) != path.stat().st_mtime_ns]
        if len(wheels) != 1:
            raise Problem(f"ci/build.sh left {len(wheels)} new wheels in dist/", fix="Its output above should say why.")
        self.remember(unscanned=[])
        return wheels[0]

    def clear_stale_files(self, regenerate: bool) -> None:
        """Upstream packs all that is in build/packages and prunes nothing, and rebuilds _C only for its one source."""
        for path in (*self.folder.glob("packages"), *self.folder.glob("temp*"), *self.folder.glob("bdist.*")):
            remove(path)
        plugin = self.root / "third_party/op-plugin"
        if regenerate:
            self.tree.set_generated_aside()
        if regenerate and (plugin / ".git").exists():  # op-plugin overwrites these without truncating them
            untracked = Repository(plugin).names("ls-files", "--others", "op_plugin/config")
            stale_yaml = filter(re.compile(r"op_plugin/config/v\d+r\d+/").match, untracked)
            set_aside(Path(os.environ[step.STATE_VARIABLE]), plugin, stale_yaml, "generated/third_party/op-plugin")

    def run_script(self) -> None:
        command = ["bash", "ci/build.sh", f"--python={self.args.python}", *self.args.upstream]
        print("$", *command, flush=True)
        generating, failed = True, False
        # No input: torchair's configure would prompt.
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as script:
            assert script.stdout
            while line := script.stdout.readline(1 << 16):
                sys.stdout.buffer.write(line)
                sys.stdout.flush()
                if generating and upstream_tools.GENERATORS_DONE.encode() in line:
                    generating = False
                    if failed:
                        script.kill()
                        break
                    self.remember(generated_for=self.generator_inputs)
                failed = failed or (generating and bool(_SWALLOWED.search(line)))
        if failed:
            raise Problem(
                "a code generator failed", fix="Upstream's script would go on with stale code. Mend the error above."
            )
        if script.returncode:
            sys.exit(script.returncode)


if __name__ == "__main__":
    Build(arguments()).run()
