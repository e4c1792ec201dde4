"""The programs that upstream's build finds on PATH."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Collection
from pathlib import Path

from common.job_limit import limiting_jobs
from options import Options

from npubuild.api import empty_folder, link, step, users_environment, write_atomically, write_script
from npubuild.compile.launcher import Launcher
from npubuild.host.pythons import probe_python
from npubuild.stages.relay import Answer, Request
from npubuild.stages.states import States

# Each is used if it is found, and changes the build: the first two rewrite the libraries, and ninja replaces make.
HIDDEN = frozenset({"patchelf", "eu-strip", "ninja", "ninja-build"})
# CMake's find_program looks beyond PATH, so mold cannot be hidden. It is switched off.
_CMAKE_OPTIONS = "-DMOLD_LINKER=OFF -DCMAKE_DEPENDS_IN_PROJECT_ONLY=ON --no-warn-unused-cli"
# Upstream's wheel is packed anew, so it need not be compressed.
_SETUPTOOLS_SETTINGS = "[bdist_wheel]\ncompression = stored\n"


def states_for(options: Options, tree: Path, memory_file: Path | None = None) -> States:
    """The wheel goes into the venv that it is built with, and there it is no input."""
    root, venv = options.work.parent.resolve(), options.venv.resolve()
    starts = [site / name for site in venv.glob("lib/*/site-packages") for name in ("torch_npu", "torchnpugen")]
    return States(
        root, tree, memory_file, [os.path.relpath(start, root) for start in (*starts, venv / "bin/torch_npu")]
    )


class Tools:
    def __init__(self, options: Options, root: Path, states: States, commit: str = "") -> None:
        self.folder, self._options, venv = options.work / "bin", options, options.venv
        self.jobs = options.jobs
        # The venv stays as it is: a Python that is started through a link elsewhere is not in its venv.
        rest = (each for each in os.get_exec_path() if each != f"{venv}/bin" and os.path.isdir(each))
        self._rest = list(dict.fromkeys(map(os.path.realpath, rest)))
        # The second is upstream's own map, which GCC 11 would otherwise let the first override.
        maps = {str(root): ".", f"{root}/": "", str(venv): "/venv", str(venv.resolve()): "/venv"}
        if options.gcc_home != Path("/usr"):
            maps[str(options.gcc_home)] = "/gcc"
        self.launcher = Launcher(
            compilers={"gcc": os.environ["CC"], "g++": os.environ["CXX"]},
            identity=options.gcc_identity,
            salt="",
            build=root / "build",
            prefix_maps=maps,
            macros={},
            jobs=options.jobs,
            precompile=options.pch,
            object_cache=options.ccache,
            workspace=options.work.parent,
            distcc_hosts=options.distcc,
            flags=["-O0"] if options.dev else [],
            commit=commit[:7],
            mirrors={self._mirror_of(folder): Path(folder) for folder in self._rest},
            states=states,
            link_quickly=options.dev,
        )

    def put_on_path(self) -> None:
        """Writes the wrappers, and changes this process's environment."""
        env, self.jobs = self.launcher.install(empty_folder(self.folder))
        print(f"building with {self.jobs} jobs")
        with users_environment():  # the wrappers run npubuild's own Python, which may need its library path
            own = probe_python(sys.executable) if "LD_LIBRARY_PATH" in os.environ else None
        if own and own.library_path:
            env["LD_LIBRARY_PATH"] = f"{os.environ.get('LD_LIBRARY_PATH', '')}:{own.library_path}".lstrip(":")
        self._write_wrappers()
        env |= {"PATH": self.path_without(HIDDEN), "MAX_JOBS": str(self.jobs), "CMAKE_GENERATOR": "Unix Makefiles"}
        env["DIST_EXTRA_CONFIG"] = str(self.folder / "setuptools.cfg")
        write_atomically(self.folder / "setuptools.cfg", _SETUPTOOLS_SETTINGS)
        step.share_environment(env)

    def hand_over_to(self, name: str, handler: Callable[[Request], Answer]) -> None:
        self.launcher.relay.handlers[name] = handler

    def path_without(self, hidden: Collection[str]) -> str:
        """Each folder that holds a hidden program is replaced by a folder of links to its other ones."""
        folders = [str(self.folder), f"{self._options.venv}/bin"]
        for folder in self._rest:
            shown, mirror = set(os.listdir(folder)).difference(hidden), self._mirror_of(folder)
            if len(shown) == len(os.listdir(folder)):
                folders.append(folder)
                continue
            if not mirror.is_dir() or set(os.listdir(mirror)) != shown:
                empty_folder(mirror)
                for name in shown:
                    os.symlink(f"{folder}/{name}", mirror / name)
            folders.append(str(mirror))
        return ":".join(folders)

    def _mirror_of(self, folder: str) -> Path:
        return (
            self._options.work.resolve()
            / "path"
            / re.sub(r"\W", "_", folder.removeprefix(f"{self._options.work.parent}/"))
        )

    def _write_wrappers(self) -> None:
        relay, cmake = self.launcher.relay, self._options.cmake
        link(self.folder / "cmake", cmake)
        # setup.py prefers cmake3, and nested builds call cmake.
        relay.wrap("cmake3", [cmake], "' '[!-]*", first=f'case $1 in -*) ;; *) set -- "$@" {_CMAKE_OPTIONS};; esac')
        relay.wrap("bash", [_real("bash")], "*'generate_code.sh '*")
        # torchair's job count is a fixed 8, and older branches count all of the host's CPUs.
        relay.wrap("make", [_real("make")], first=limiting_jobs(self.jobs))
        link(self.folder / "gmake", "make")  # newer branches run `cmake --build`, which looks for this name first
        write_script(self.folder / "ccache", 'exec "$@"')  # the launcher has the real one inside it


def _real(program: str) -> str:
    return shutil.which(program) or f"/usr/bin/{program}"
