"""Puts the launcher in front of a compiler for one build."""

import marshal
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from npubuild import step
from npubuild.cache_folder import is_shared, share
from npubuild.compile.config import Config
from npubuild.compile.launcher import BELOW_CCACHE
from npubuild.compile.slots import STOP
from npubuild.compile.tally import count, times
from npubuild.files import empty_folder, link, write_atomically

MAX_HEADER_BYTES = 12 << 30
_ALIASES = {"gcc": "gcc", "cc": "gcc", "g++": "g++", "c++": "g++"}


def remote_name(identity: str, compiler: str) -> str:
    """What a distcc worker is asked to run. A worker with another compiler has no such command, and refuses."""
    return f"npubuild-{identity[:16]}-{compiler}"


def write_script(path: Path, body: str) -> None:
    write_atomically(path, f"#!/bin/sh\n{body}\n", 0o755)


class Launcher(NamedTuple):
    # "gcc" and "g++", and a hash that differs when they do.
    compilers: Mapping[str, str]
    identity: str
    # Anything else that must not share cached objects with a build for which it differs.
    salt: str
    # The CMake build folder.
    build: Path
    # Paths that must not reach an object, and what stands for each.
    prefix_maps: Mapping[str, str]
    # Macros that change often, each with the only sources that use it.
    macros: Mapping[str, list[str]]
    jobs: int
    precompile: bool = True
    # ccache's folder, and the one under which paths count as relative.
    object_cache: Path | None = None
    workspace: Path = Path("/")
    distcc_hosts: Sequence[str] = ()
    # Added to every compile.
    flags: Sequence[str] = ()

    @property
    def _session(self) -> Path:
        return self.build / "npubuild" / "session"

    def install(self, tools: Path) -> tuple[dict[str, str], int]:
        """Writes gcc, g++, cc and c++ into `tools`. Returns the variables to build with, and the job count."""
        empty_folder(self._session)
        headers = self.build / "npubuild" / "headers"
        headers.mkdir(exist_ok=True)
        for draft in headers.glob("*/*.draft"):
            draft.unlink()
        env = {"CC": str(tools / "gcc"), "CXX": str(tools / "g++"), "CMAKE_EXPORT_COMPILE_COMMANDS": "ON"}
        ccache = shutil.which("ccache") if self.object_cache else None
        if ccache:
            env |= self._ccache_environment()
        elif self.object_cache:
            step.note("ccache is not installed, so objects are not cached")
        names = {name: remote_name(self.identity, name) for name in self.compilers}
        for name, compiler in self.compilers.items():
            write_script(tools / names[name], f'exec {shlex.quote(compiler)} "$@"')
        distcc_env = {"DISTCC_DIR": str(self._session), "DISTCC_BACKOFF_PERIOD": "60", "DISTCC_IO_TIMEOUT": "600"}
        hosts = self._usable_hosts(names["g++"], {**os.environ, **distcc_env, "PATH": f"{tools}:{os.environ['PATH']}"})
        if hosts:
            local = f"--localslots={self.jobs} --localslots_cpp={self.jobs}"
            env |= {**distcc_env, "DISTCC_HOSTS": f"{local} {' '.join(hosts)} localhost/{self.jobs}"}
        header_budget = min(MAX_HEADER_BYTES, shutil.disk_usage(headers).free // 3) if self.precompile else 0
        distcc = shutil.which("distcc") if hosts else None
        config: Config = {
            "compilers": dict(self.compilers),
            "identity": self.identity,
            "macros": dict(self.macros),
            "flags": list(self.flags),
            "jobs": self.jobs,
            "slots": self.jobs + sum(map(_slots, hosts)),
            "session": str(self._session),
            "compile_commands": str(self.build / "compile_commands.json"),
            "headers": str(headers),
            "header_budget": header_budget,
            "ccache": ccache or "",
            "workspace": str(self.workspace),
            "distcc": distcc or "",
            "remote_names": names,
        }
        (self._session / "config").write_bytes(marshal.dumps(dict(config)))
        self._write_wrappers(tools)
        return env, config["slots"]

    def figures(self) -> dict[str, float]:
        compiles, misses = (count(str(self._session), name) for name in ("compiles", "misses"))
        found = {"compiles": compiles, "cache_hits": compiles - misses}
        return {**found, **{name: count(str(self._session), name) for name in ("headers", "with_header")}}

    def times(self) -> dict[Path, float]:
        """The seconds of each source and each precompiled header that was compiled, not found in the cache."""
        return {Path(name): seconds for name, seconds in times(str(self._session)).items()}

    def stop(self) -> None:
        """Until `resume`, each compile that has not begun fails."""
        (self._session / STOP).touch()

    def resume(self) -> None:
        (self._session / STOP).unlink(missing_ok=True)

    def _write_wrappers(self, tools: Path) -> None:
        package = Path(__file__).parents[2]
        start = f"import sys; sys.path.append({str(package)!r}); from npubuild.compile.launcher import main; main()"
        launch = shlex.join([sys.executable, "-I", "-S", "-c", start, str(self._session / "config")])
        # GCC takes the last map that fits, so the longest path comes last.
        ordered = sorted(self.prefix_maps.items(), key=lambda pair: len(pair[0]))
        maps = shlex.join(f"-ffile-prefix-map={path}={name}" for path, name in ordered)
        write_script(tools / BELOW_CCACHE, f"exec {launch} {BELOW_CCACHE}")
        for alias, name in _ALIASES.items():
            if alias != name:
                link(tools / alias, name)
                continue
            compile_only = f'case " $* " in *" -c "*) exec {launch} {name} {maps} "$@";; esac'
            write_script(tools / name, f'{compile_only}\nexec {shlex.quote(self.compilers[name])} {maps} "$@"')

    def _ccache_environment(self) -> dict[str, str]:
        assert self.object_cache
        folder, access = self.object_cache, {}
        if not folder.is_dir():
            folder.unlink(missing_ok=True)
            folder.mkdir(parents=True, exist_ok=True)
            share(folder.parent, folder)
        if not os.access(folder, os.W_OK):
            access = {"CCACHE_READONLY": "1", "CCACHE_NOSTATS": "1"}
        elif is_shared(folder.parent):
            access = {"CCACHE_UMASK": "002"}
        return {
            **access,
            "CCACHE_DIR": str(self.object_cache),
            "CCACHE_TEMPDIR": tempfile.gettempdir(),
            "CCACHE_BASEDIR": str(self.workspace),
            "CCACHE_NOHASHDIR": "1",  # the prefix maps keep the folder out of debug data
            "CCACHE_COMPILERCHECK": f"string:{self.identity}-{self.salt}",
            "CCACHE_DEPEND": "1",
            "CCACHE_PREFIX": BELOW_CCACHE,
        }

    def _usable_hosts(self, compiler: str, env: Mapping[str, str]) -> list[str]:
        """The workers that compile a trial file with this very compiler."""
        if self.distcc_hosts and not shutil.which("distcc"):
            step.warn("distcc is not installed, so everything is compiled here")
            return []
        (self._session / "trial.cpp").write_text("int trial;\n")
        usable = []
        for host in self.distcc_hosts:
            trial = ["timeout", "20", "distcc", compiler, "-c", "trial.cpp", "-o", "trial.o"]
            only_there = {**env, "DISTCC_HOSTS": host, "DISTCC_FALLBACK": "0", "DISTCC_SKIP_LOCAL_RETRY": "1"}
            if subprocess.run(trial, cwd=self._session, env=only_there, capture_output=True).returncode:
                step.warn(f"the worker {host} is not used: it does not answer, or has another compiler")
            else:
                usable.append(host)
        return usable


def _slots(host: str) -> int:
    return int(host.partition("/")[2] or 4)  # distcc's own default
