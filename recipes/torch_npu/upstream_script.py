"""Runs upstream's ci/build.sh under the watcher. Its generators, configure, `make` and compilers are handed over."""

import fnmatch
import json
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypedDict

from common.source_versions import installed_torch, own_versions
from common.wheel_file import without_template_paths
from options import Options
from upstream_tools import HIDDEN, Tools

from npubuild.api import BuildTree, Problem, digest_of, msg, step
from npubuild.cache.stage_results import StageCache
from npubuild.compile.cmake_build import CMakeBuild, CommandFailed
from npubuild.compile.command import Command
from npubuild.core.contents import File
from npubuild.stages.relay import Answer, Request
from npubuild.stages.reuse import Stage, Stages, print_line
from npubuild.stages.watch import Call, Watched, run_plainly

# generate_code.sh, gencode.sh and build_stub.sh report only their last command.
_SWALLOWED = re.compile(
    rb"^Traceback \(most recent call last\)|: (fatal )?error: |: command not found|^\w+Error: |\d+ Killed ",
    re.MULTILINE,
)
# Upstream's plain script would fail in the same way: for an error in a source, or for lack of memory or disk.
_NOT_OURS = re.compile(
    rb":\d+: (fatal )?(error|Error): |multiple definition of|undefined reference to"
    rb"|Killed signal|out of memory|virtual memory exhausted|No space left"
)
_MAKES_ALL = re.compile(r"( -j ?\d*| -f Makefile| all)*")


class SourceError(Problem):
    """Running upstream's plain script would not help."""


class _GeneratorFailed(SourceError):
    def __init__(self) -> None:
        super().__init__(
            msg("a code generator failed"),
            fix=msg("Upstream's script would go on with stale code. Fix the error above."),
        )


class Handed(TypedDict):
    """A command that the script was seen to run."""

    kind: str
    words: list[str]
    folder: str
    # Only how it differs from the script's own environment, which may hold credentials. None for a missing variable.
    env: dict[str, str | None]


class UpstreamScript:
    def __init__(self, options: Options, tree: BuildTree, tools: Tools, stages: Stages, times: StageCache) -> None:
        self._options, self._tree, self._tools, self._stages, self._times = options, tree, tools, stages, times
        self._launcher, self._build = tools.launcher, str(tree.root / "build")
        self._log = ""
        self._failure: Exception | None = None
        # Incomplete if a failure has left some of what the build read unrecorded.
        self._is_plain = self._is_incomplete = False
        self.handed: list[Handed] = []
        self._performers: dict[str, Callable[[Call], None]] = {
            "bash": self._generate,
            "cmake3": self._configure,
            "make": self._make,
            "gcc": self._compile_or_link,
            "g++": self._compile_or_link,
        }
        for kind in self._performers:
            tools.hand_over_to(kind, partial(self._answer, kind))

    def run(self, command: list[str]) -> Watched:
        print("$", *command, flush=True)
        step.begin_stage("setup.py")
        with self._launcher.watcher.new_log() as log:
            self._log = str(log)
            done = self._launcher.watcher.run_with_log(
                Call(command, str(self._tree.root), os.environ), log, capture=False
            )
        self._check(done.status)
        if not self.has_led_make:
            step.note(msg("npubuild does not know this build system, so it has only cached the compiles"))
        return done

    def run_plainly(self, command: list[str]) -> None:
        """With the compiler cache, the prefix maps and the job count, and no other help."""
        print("$", *command, flush=True)
        step.begin_stage(msg("upstream's plain script"))
        self._is_plain, self._log, self._failure, self.handed = True, "", None, []
        self._is_incomplete, self._launcher.compiler.headers = False, None
        ours = ("CMAKE_GENERATOR", "DIST_EXTRA_CONFIG")
        env = {name: value for name, value in os.environ.items() if name not in ours}
        env["PATH"] = self._tools.path_without(HIDDEN - {"ninja", "ninja-build"})
        self._check(run_plainly(Call(command, str(self._tree.root), env), capture=False)[0])

    def repeat(self, handed: Handed) -> None:
        env = {name: value for name, value in (os.environ | handed["env"]).items() if value is not None}
        self._perform(handed["kind"], Call(handed["words"], handed["folder"], env))

    @property
    def has_led_make(self) -> bool:
        return any(each["kind"] == "make" for each in self.handed)

    def _check(self, status: int) -> None:
        if self._failure and (status or isinstance(self._failure, _GeneratorFailed)):
            raise self._failure
        if self._is_incomplete:
            raise Problem(msg("the script has gone on after a failure: {0}", self._failure))
        if status:
            raise Problem(msg("ci/build.sh exited with status {0}", status))

    def _answer(self, kind: str, request: Request) -> Answer:
        if isinstance(self._failure, _GeneratorFailed):
            return 1, b""
        is_the_scripts = request.log == self._log and not request.is_redirected
        if not is_the_scripts or not self._is_a_stage(kind, request.call):
            answer = self._launcher.answer(request) if kind in self._launcher.compilers else None
            # In the plain script, the compiler itself has the last word.
            return None if self._is_plain and answer and answer[0] else answer
        try:
            self._perform(kind, request.call)
        except Exception as failure:  # it is raised again when the script has ended
            self._failure = failure
            self._is_incomplete |= kind == "make" or not isinstance(failure, CommandFailed | SourceError)
            return 1, b""
        return 0, b""

    def _is_a_stage(self, kind: str, call: Call) -> bool:
        if self._is_plain:
            return kind == "bash"
        if kind == "make":
            makes_all = _MAKES_ALL.fullmatch("".join(f" {word}" for word in call.words[1:]))
            return bool(makes_all) and call.folder == self._build and Path(call.folder, "CMakeFiles/Makefile2").exists()
        return "/CMakeFiles/" not in call.folder

    def _perform(self, kind: str, call: Call) -> None:
        env = {
            name: call.env.get(name) for name in {*call.env, *os.environ} if call.env.get(name) != os.environ.get(name)
        }
        self.handed.append(Handed(kind=kind, words=list(call.words), folder=call.folder, env=env))
        try:
            self._performers[kind](call)
        except CommandFailed as failure:
            is_the_sources = _NOT_OURS.search(failure.output)
            is_a_stub = "-shared" in call.words and all(each["kind"] != "cmake3" for each in self.handed)
            if (kind == "bash" and _SWALLOWED.search(failure.output)) or (is_the_sources and is_a_stub):
                raise _GeneratorFailed from None
            if is_the_sources:
                raise SourceError(failure.what) from None
            raise

    def _run(self, stage: Stage) -> None:
        status, output = self._stages.run(stage)
        if status:
            raise CommandFailed(msg("{0} has failed with status {1}", stage.name, status), output)

    def _generate(self, call: Call) -> None:
        if self._is_plain:
            status, output, _ = run_plainly(call, print_line)
            if status or _SWALLOWED.search(output):
                raise _GeneratorFailed
            return
        stage = Stage("generators", call, may_repeat=False, announce=partial(step.begin_stage, msg("generators")))
        # With this workspace's path in it, a header would never be found in another one's ccache.
        self._run(stage._replace(tidy=without_template_paths, sign_of_failure=_SWALLOWED))

    def _configure(self, call: Call) -> None:
        self._run(Stage("configure", call, may_repeat=False, announce=partial(step.begin_stage, msg("configure"))))

    def _compile_or_link(self, call: Call) -> None:
        command = Command(call.words)
        stage = Stage(os.path.basename(command.options.get("-o", "link")), call)
        if not command.source:
            self._run(stage)
            return
        done = self._launcher.compile(call)
        print_line(done.output)
        self._stages.note(stage._replace(may_repeat=not done.status), done.trace)
        if done.status:
            raise CommandFailed(msg("a file did not compile"), done.output)

    def _make(self, call: Call) -> None:
        root, debugged = self._tree.root, self._debugged_sources()
        make = Call(call.words[:1], call.folder, {**call.env, "MAKELEVEL": "1"})
        build = CMakeBuild(self._launcher, self._tools.jobs, set().union(*debugged.values()), make, self._stages)
        for pattern, paths in debugged.items():
            if build.sources.isdisjoint(paths):
                fix = msg("Give the name of a .cpp file, or a path with `*`. Go back to none with debug_files=")
                raise SourceError(
                    msg("debug_files={0} fits no file that the libraries are compiled from", pattern), fix=fix
                )
        if self._options.dev:  # a person's own file keeps its true lines in every message
            build.may_split = lambda path: os.path.relpath(path, root) not in self._tree.files and path.is_file()
        key = digest_of(self._options.dev)
        found = self._times.find("times", key)
        times: dict[str, float] = json.loads(found["times.json"].data) if found else {}
        build.build_all({root / name: seconds for name, seconds in times.items()}, in_batches=self._options.dev)
        times |= {os.path.relpath(path, root): seconds for path, seconds in self._launcher.times().items()}
        known = {name: seconds for name, seconds in times.items() if root / name in build.sources}
        self._times.keep("times", key, {"times.json": File(json.dumps(known).encode())})
        step.begin_stage(msg("_C and upstream's packing"))

    def _debugged_sources(self) -> dict[str, set[Path]]:
        """For each pattern, the files whose paths end like it."""
        names = [*self._tree.files, *self._tree.extra_files(["/build"])] if self._options.debug_files else []
        found = {}
        for pattern in self._options.debug_files:
            ending = os.path.normpath(pattern).rpartition(f"{Path(self._tree.origin['checkout']).name}/")[2]
            fitting = [*fnmatch.filter(names, ending), *fnmatch.filter(names, f"*/{ending}")]
            found[pattern] = {self._tree.root / name for name in fitting}
        return found


def flags_for(tree: Path, options: Options) -> list[str]:
    """ci/build.sh refuses flags that it does not know, and they differ between branches."""
    script = (tree / "ci/build.sh").read_text(errors="replace")
    flags = [f"--python={options.python}"]
    for flag in options.upstream:
        if flag in script:
            flags.append(flag)
        else:
            step.warn(msg("this branch's ci/build.sh has no {0}, so it builds as it does by default", flag))
    # --torch= becomes the wheel's version. Where version.txt has the one that fits, that is kept, with its .postN.
    torch = installed_torch(options.venv)
    if "--torch" in script and torch and [version.base_version for version in own_versions(tree)] != [torch]:
        flags.append(f"--torch={torch}")
    return flags
