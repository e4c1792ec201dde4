"""The programs that upstream's build finds on PATH."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from options import Options

from npubuild.api import (
    Launcher,
    digest_of,
    empty_folder,
    link,
    probe_python,
    step,
    users_environment,
    write_script,
)

# Under upstream's script, a program writes the mark and a word into the script's output. Then it reads "run" or "skip".
MARK = "-- npubuild is asked: "
OUTPUT_VARIABLE, ANSWERS_VARIABLE = "BUILD_OUTPUT", "BUILD_ANSWERS"
_ASK = f"""\
ask() {{
    [ -n "${ANSWERS_VARIABLE}" ] || return 0
    echo "{MARK}$1" >> "${OUTPUT_VARIABLE}"
    read -r answer < "${ANSWERS_VARIABLE}"
    [ "$answer" = run ]
}}"""
# Each is used if it is found, and changes the build: the first two rewrite the libraries, and ninja replaces make.
HIDDEN = frozenset({"patchelf", "eu-strip", "ninja", "ninja-build"})


def install(
    options: Options, root: Path, macros: Mapping[str, list[str]], ambiguous_headers: list[str]
) -> tuple[Launcher, int]:
    """Puts them on this process's PATH. Returns the compilers' launcher, and the job count."""
    tools, venv, build = options.work / "bin", options.venv, root / "build"
    # The second is upstream's own map, which GCC 11 would otherwise let the first override.
    maps = {str(root): ".", f"{root}/": "", str(venv): "/venv", str(venv.resolve()): "/venv"}
    if options.gcc_home != Path("/usr"):
        maps[str(options.gcc_home)] = "/gcc"
    launcher = Launcher(
        compilers={"gcc": os.environ["CC"], "g++": os.environ["CXX"]},
        identity=options.gcc_identity,
        salt=digest_of(ambiguous_headers),
        build=build,
        prefix_maps=maps,
        macros=macros,
        jobs=options.jobs,
        precompile=options.pch,
        object_cache=options.ccache,
        workspace=options.work.parent,
        distcc_hosts=options.distcc,
        flags=["-O0"] if options.dev else [],
    )
    env, jobs = launcher.install(tools)
    print(f"building with {jobs} jobs")
    with users_environment():  # the launcher runs on npubuild's own Python, which may need its library path
        own = probe_python(sys.executable) if "LD_LIBRARY_PATH" in os.environ else None
    if own and own.library_path:
        env["LD_LIBRARY_PATH"] = f"{os.environ.get('LD_LIBRARY_PATH', '')}:{own.library_path}".lstrip(":")
    _write_cmake(tools, options.cmake)
    _write_bash(tools)
    _write_make(tools, build, jobs)
    # The venv stays as it is: a Python that is started through a link elsewhere is not in its venv.
    rest = ":".join(each for each in os.get_exec_path() if each != f"{venv}/bin")
    path = f"{tools}:{venv}/bin:{path_without_hidden(rest, options.work / 'path')}"
    step.share_environment({**env, "PATH": path, "MAX_JOBS": str(jobs), "CMAKE_GENERATOR": "Unix Makefiles"})
    return launcher, jobs


def _write_cmake(tools: Path, cmake: str) -> None:
    link(tools / "cmake", cmake)
    # setup.py prefers cmake3, and asks for its version right after the generators. Nested builds call cmake.
    # CMake's find_program looks beyond PATH, so mold and ccache cannot be hidden: one is switched off, and the other
    # is a stand-in, since the launcher has ccache inside it.
    # The headers outside the project are left to npubuild.compile.stale.
    options = "-DMOLD_LINKER=OFF -DCMAKE_DEPENDS_IN_PROJECT_ONLY=ON --no-warn-unused-cli"
    choose = f'case $1 in --version) ask configure;; -*) ;; *) set -- "$@" {options};; esac'
    write_script(tools / "cmake3", f'{_ASK}\n{choose}\nexec {shlex.quote(cmake)} "$@"')
    write_script(tools / "ccache", 'exec "$@"')


def _write_bash(tools: Path) -> None:
    bash = _real("bash")
    generate = f'ask generate || exit 0; {bash} "$@" || exit; ask generated; exit 0'
    write_script(tools / "bash", f'{_ASK}\ncase $1 in *generate_code.sh) {generate};; esac\nexec {bash} "$@"')


def _write_make(tools: Path, build: Path, jobs: int) -> None:
    """It also replaces the job count: torchair's is a fixed 8, and older branches count all of the host's CPUs."""
    text = f"""\
{_ASK}
if [ -z "$MAKELEVEL" ] && [ "$(pwd -P)" = {shlex.quote(str(build))} ]; then ask make || exit 0; fi
previous=
for word; do
    shift
    case "$previous $word" in
        "-j 1" | *" -j1") ;;
        "-j "[0-9]*) word={jobs} ;;
        *" -j"[0-9]*) word=-j{jobs} ;;
    esac
    set -- "$@" "$word"
    previous=$word
done
exec {_real("make")} "$@\""""
    write_script(tools / "make", text)
    link(tools / "gmake", "make")  # newer branches run `cmake --build`, which looks for this name first


def _real(program: str) -> str:
    return shlex.quote(shutil.which(program) or f"/usr/bin/{program}")


def path_without_hidden(path: str, mirrors: Path) -> str:
    """PATH, with each folder that holds a hidden program replaced by a folder of links to its other ones."""
    folders = []
    for folder in dict.fromkeys(os.path.realpath(each) for each in path.split(":") if os.path.isdir(each)):
        names = set(os.listdir(folder))
        if names & HIDDEN:
            mirror = mirrors / re.sub(r"\W", "_", folder)
            if not mirror.is_dir() or set(os.listdir(mirror)) != names - HIDDEN:
                empty_folder(mirror)
                for name in names - HIDDEN:
                    os.symlink(f"{folder}/{name}", mirror / name)
            folder = str(mirror)
        folders.append(folder)
    return ":".join(folders)
