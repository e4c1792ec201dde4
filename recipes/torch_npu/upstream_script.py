"""Runs upstream's ci/build.sh, and steps in at its generators and at its `make`."""

import os
import re
import subprocess
import sys
from pathlib import Path

import upstream_tools
from build_folder import BuildFolder
from common import wheel_file
from library import Library
from options import Options
from script_flags import flags_for
from stages import Stages

from npubuild.api import BuildTree, File, Problem, read_file, step, write_file

# generate_code.sh, gencode.sh and build_stub.sh report only their last command.
_SWALLOWED = re.compile(
    rb"^Traceback \(most recent call last\)|: (fatal )?error: |: command not found|^\w+Error: |\d+ Killed "
)
_MARK = re.compile(re.escape(upstream_tools.MARK.encode()) + rb"(\w+)\n")


class UpstreamScript:
    def __init__(self, options: Options, tree: BuildTree, stages: Stages, folder: BuildFolder, library: Library):
        self._options, self._tree, self._stages = options, tree, stages
        self._folder, self._library = folder, library
        self._is_generating, self._has_failed = True, False
        self._before_generating: dict[str, str] = {}

    def run(self) -> Path:
        """Returns upstream's wheel."""
        self._folder.prepare_for_script(self._stages)
        step.begin_stage("setup.py")
        answers = self._folder.path / "npubuild/answers"
        answers.unlink(missing_ok=True)
        os.mkfifo(answers)
        try:
            # Opened for both ways, it never waits for a reader.
            with open(answers, "r+b", buffering=0) as pipe:
                status = self._follow(answers, pipe.fileno())
        finally:
            answers.unlink()
        self._stop_if_a_generator_failed()
        if status:
            sys.exit(status)
        # Other recipes may read the sources that the script deletes.
        self._tree.put_back(name for name, content in self._folder.output().items() if not content)
        wheels = list(self._tree.root.glob("dist/*.whl"))
        if len(wheels) != 1:
            raise Problem(f"ci/build.sh left {len(wheels)} wheels in dist/", fix="Its output above should say why.")
        return wheels[0]

    def _follow(self, answers: Path, pipe: int) -> int:
        command = ["bash", "ci/build.sh", *flags_for(self._tree.root, self._options)]
        print("$", *command, flush=True)
        env = os.environ | {upstream_tools.ANSWERS_VARIABLE: str(answers)}
        # By its path, a program reaches the script's output even if its own has been redirected.
        start = ["sh", "-c", f'export {upstream_tools.OUTPUT_VARIABLE}=/proc/$$/fd/1; exec "$@"', "sh"]
        script = subprocess.Popen(
            [*start, *command], cwd=self._tree.root, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        assert script.stdout
        while line := script.stdout.readline(1 << 16):
            sys.stdout.buffer.write(_MARK.sub(b"", line))
            sys.stdout.flush()
            if mark := _MARK.search(line):
                self._stop_if_a_generator_failed()
                os.write(pipe, b"run\n" if self._step_in(mark[1].decode()) else b"skip\n")
            elif self._is_generating and _SWALLOWED.search(line):
                self._has_failed = True
        return script.wait()

    def _step_in(self, point: str) -> bool:
        """Returns whether the script is to run its own command."""
        if point == "generate":
            return self._must_generate()
        if point == "generated":
            self._keep_generated()
            return True
        self._is_generating = False
        if point == "configure":
            step.begin_stage("configure")
            return True
        if not self._library.build_all():
            return True
        step.begin_stage("_C and upstream's packing")
        return False

    def _must_generate(self) -> bool:
        cached = self._stages.find("generators")
        if cached is None:
            step.begin_stage("generators")
            self._before_generating = self._folder.output()
            return True
        print("the generated code is taken from the cache", flush=True)
        for name, file in cached.items():
            write_file(self._tree.root, name, file)
        return False

    def _keep_generated(self) -> None:
        generated = {}
        for name, content in self._folder.output().items():
            file = read_file(self._tree.root / name)
            if file and content != self._before_generating.get(name):
                # With this workspace's path in it, a header would never be found in another one's ccache.
                generated[name] = File(wheel_file.without_template_paths(name, file.data), file.mode)
                if generated[name] != file:
                    write_file(self._tree.root, name, generated[name])
        self._stages.keep("generators", generated, replaces_sources=True)
        step.begin_stage("stubs")

    def _stop_if_a_generator_failed(self) -> None:
        if self._has_failed:
            fix = "Upstream's script would go on with stale code. Fix the error above."
            raise Problem("a code generator failed", fix=fix)
