"""The baseline: upstream's ci/build.sh, as a careful person runs it."""

import os
import shutil
import subprocess

from npubuild.demo.inputs import git
from npubuild.host.pip import pip_command


class ByHand:
    """In a copy of the checkout, with the workspace's GCC, CMake and Python, all the CPUs, and a ccache of its own."""

    def __init__(self, ws, source, folder):
        self.ws, self.source, self.tree, self.site = ws, source, folder / "by-hand", folder / "by-hand-site"
        work = ws.root / "work"
        self.venv = work / "python/venv"
        self.env = {
            "PATH": f"{work}/gcc/bin:{work}/cmake/bin:{self.venv}/bin:/usr/bin:/bin",
            "CC": os.path.realpath(work / "gcc/bin/gcc"),
            "CXX": os.path.realpath(work / "gcc/bin/g++"),
            "MAX_JOBS": str(len(os.sched_getaffinity(0))),
            "TORCH_DEVICE_BACKEND_AUTOLOAD": "0",
            "CCACHE_DIR": str(folder / "by-hand-ccache"),
            # The maps and the date change no time, and make the objects comparable.
            "CXXFLAGS": f"-ffile-prefix-map={self.venv}=/venv -ffile-prefix-map={work}/gcc/prefix=/gcc",
            "SOURCE_DATE_EPOCH": git(source, "log", "-1", "--format=%ct"),
        }

    def check_out_again(self):
        shutil.rmtree(self.tree, ignore_errors=True)
        shutil.copytree(self.source, self.tree, symlinks=True, ignore=shutil.ignore_patterns("compile_commands.json"))

    def start(self, **env):
        shutil.rmtree(self.tree / "dist", ignore_errors=True)
        version = next(self.venv.glob("lib/python*")).name.removeprefix("python")
        command = ["bash", "ci/build.sh", f"--python={version}"]
        command += [f"--disable_{part}" for part in ("torchair", "rpc") if self.ws.settings.get(part) == "false"]
        with open(self.tree.with_suffix(".log"), "wb") as log:
            return subprocess.Popen(command, cwd=self.tree, env=self.env | env, stdout=log, stderr=log)

    def build_and_install(self):
        """Returns whether it built. Some of upstream's own commits do not."""
        if self.start().wait():
            return False
        install = ["install", "--quiet", "--no-index", "--no-deps", "--no-compile", "--upgrade", "--target", self.site]
        pip = pip_command(str(self.venv / "bin/python"))
        subprocess.run([*pip, *install, *self.tree.glob("dist/*.whl")], check=True, capture_output=True)
        return True
