"""Puts wrappers in place of the compilers for one build. They hand each compile to this process."""

import os
import shlex
import shutil
import subprocess
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from npubuild import step
from npubuild.compile.ccache import REMOTE_VARIABLES, Ccache, fault_of_remote
from npubuild.compile.command import DEPENDENCY_SUFFIX, Command
from npubuild.compile.compiler import Compiler
from npubuild.compile.keeping import Candidate, Keeper
from npubuild.compile.pch import Headers
from npubuild.core import msg
from npubuild.core.files import empty_folder, link, remove, write_script
from npubuild.core.job import git_settings_files
from npubuild.host.open_files import jobs_within_open_file_limit
from npubuild.stages import OBJECT_LOGIC
from npubuild.stages.objects import Objects
from npubuild.stages.relay import Answer, Relay, Request
from npubuild.stages.states import States
from npubuild.stages.watch import Call, Watched, Watcher

MAX_HEADER_BYTES = 12 << 30
_ALIASES = {"cc": "gcc", "c++": "g++"}


def remote_name(identity: str, compiler: str) -> str:
    """What a distcc worker is asked to run. A worker with another compiler has no such command, and refuses."""
    return f"npubuild-{identity[:16]}-{compiler}"


def _faster_linker(compiler: str) -> str:
    """The compiler's option for it, if this machine has one that the compiler can use."""
    for name in ("mold", "lld", "gold"):
        trial = [compiler, f"-fuse-ld={name}", "-Wl,--version"]
        if shutil.which(f"ld.{name}") and subprocess.run(trial, capture_output=True).returncode == 0:
            return trial[1]
    return ""


@dataclass
class Launcher:
    # "gcc" and "g++", and a hash that differs when they do.
    compilers: Mapping[str, str]
    identity: str
    # Anything else that must not share cached objects with a build for which it differs.
    salt: str
    # The CMake build folder.
    build: Path
    # Paths that must not reach an object, and what stands for each.
    prefix_maps: Mapping[str, str]
    # Macros that change often. Only their names count: the compiler shows which sources use them.
    macros: Mapping[str, list[str]]
    jobs: int
    precompile: bool = True
    # ccache's folder, and the one under which paths count as relative.
    object_cache: Path | None = None
    workspace: Path = Path("/")
    distcc_hosts: Sequence[str] = ()
    # Added to every compile.
    flags: Sequence[str] = ()
    # A macro with this text in its value changes often too.
    commit: str = ""
    # Folders on PATH that mirror others.
    mirrors: Mapping[Path, Path] = field(default_factory=dict)
    states: States | None = None
    # Whether a link may use a faster linker than the compiler's own.
    link_quickly: bool = False

    @property
    def is_dev(self) -> bool:
        """With added flags, the objects are not exact anyway."""
        return bool(self.flags)

    def install(self, tools: Path) -> tuple[dict[str, str], int]:
        """Writes gcc, g++, cc and c++ into `tools`. Returns the variables to build with, and the job count."""
        own = self.build / "npubuild"
        own.mkdir(parents=True, exist_ok=True)
        states = self.states or States(self.workspace, self.build.parent, own / "states.json")
        self.watcher = Watcher(own / "watcher", states, [own, tools, *git_settings_files()], self.mirrors)
        if not self.watcher.build(self.compilers["gcc"]):
            step.warn(msg("the watcher could not be compiled, so nothing of this build is reused"))
        self.relay = Relay(tools, self.watcher)
        self.objects = Objects(own / "objects", states)
        self.keeper = Keeper(self.objects, states, self.jobs)
        self._write_wrappers(tools)
        env, hosts = self._set_up_distcc(tools)
        slots = self.jobs + sum(int(host.partition("/")[2] or 4) for host in hosts)  # 4 is distcc's own default
        slots = jobs_within_open_file_limit(slots)
        salt, distcc = f"{OBJECT_LOGIC}-{self.identity}-{self.salt}", shutil.which("distcc") or ""
        self.compiler = Compiler(
            watcher=self.watcher,
            salt=salt,
            is_stamp=self._is_stamp,
            flags=self.flags,
            slots=threading.Semaphore(slots),
            ccache=self._ccache(states, tools),
            headers=self._headers(own / "headers", salt),
            remote={path: [distcc, remote_name(self.identity, name)] for name, path in self.compilers.items() if hosts},
        )
        return {
            **env,
            "CC": str(tools / "gcc"),
            "CXX": str(tools / "g++"),
            "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
        }, slots

    def answer(self, request: Request) -> Answer:
        """To a wrapper. All but the compile of one source, and CMake's own probes, it runs itself."""
        if not Command(request.call.words).source or "/CMakeFiles/" in request.call.folder:
            return None
        done = self.compile(request.call)
        command = Command(request.call.words)
        if request.log and not command.dependency_file:  # the watched command does not expect one
            remove(Path(request.call.folder, command.options["-o"] + DEPENDENCY_SUFFIX))
        self.watcher.add_to_log(request.log, done.trace)
        return done.status, done.output

    def compile(self, call: Call) -> Watched:
        key, stamps = self.compiler.key_of(call), self.compiler.stamps_of(call)
        made = Path(call.folder, Command(call.words).options["-o"])
        if (known := self._restore(call, stamps)) and made.exists():
            os.utime(made)  # make has asked for a newer one
            return Watched(0, b"", self.objects.trace_of(known))
        done, is_stamped = self.compiler.find(call) or self.compiler.run(call)
        if not done.status:
            self.objects.put(key, done.trace, stamps if is_stamped else "")
        return done

    def _restore(self, call: Call, stamps: str) -> str | None:
        """Returns the key of the object that serves."""
        keys = list(dict.fromkeys([self.compiler.exact_key_of(call), self.compiler.key_of(call)]))
        stale = self.objects.stale_rows(call.env, keys)
        for key in keys:
            self.objects.spare(key)
            if self.objects.restore(key, stamps, stale):
                return key
        for key in reversed(keys) if self.is_dev else ():
            is_unreached = self.keeper.unreached([Candidate([key], call)], stale)
            if is_unreached and self.objects.restore_outdated(key, stamps, stale, ()):
                return key
        return None

    def figures(self) -> dict[str, float]:
        """Call it when the build ends, since it also saves what is known of the objects."""
        self.objects.save()
        self.objects.keep_texts()
        found: dict[str, float] = {
            name: self.compiler.counts[name] for name in ("compiles", "cache_hits", "with_header")
        }
        return found | {"headers": sum(path.suffix == ".gch" for path in self.times())}

    def times(self) -> dict[Path, float]:
        """The seconds of each source and each precompiled header that was compiled, not found in the cache."""
        return self.compiler.seconds | (self.compiler.headers.seconds if self.compiler.headers else {})

    def stop(self) -> None:
        """Until `resume`, each compile that has not begun fails."""
        self.compiler.stopping.set()

    def resume(self) -> None:
        self.compiler.stopping.clear()

    def _is_stamp(self, definition: str) -> bool:
        name, _, value = definition[2:].partition("=")
        return name in self.macros or bool(self.commit and self.commit in value)

    def _write_wrappers(self, tools: Path) -> None:
        # GCC takes the last map that fits, so the longest path comes last.
        ordered = sorted(self.prefix_maps.items(), key=lambda pair: len(pair[0]))
        maps = [f"-ffile-prefix-map={path}={name}" for path, name in ordered]
        # What each wrapper stands for.
        self.real_words = {str(tools / name): [compiler, *maps] for name, compiler in self.compilers.items()}
        linker = _faster_linker(self.compilers["g++"]) if self.link_quickly else ""
        first = f"""case " $* " in *' -shared '*) set -- "$@" {linker};; esac""" if linker else ""
        for name in self.compilers:
            self.relay.wrap(name, self.real_words[str(tools / name)], "*' -o '*", first)
            self.relay.handlers[name] = self.answer
        for alias, name in _ALIASES.items():
            link(tools / alias, name)
            self.real_words[str(tools / alias)] = self.real_words[str(tools / name)]

    def _headers(self, folder: Path, salt: str) -> Headers | None:
        folder.mkdir(exist_ok=True)
        budget = min(MAX_HEADER_BYTES, shutil.disk_usage(folder).free // 3)
        return Headers(folder, self.build, self.watcher, salt, budget, self.jobs) if self.precompile else None

    def _ccache(self, states: States, tools: Path) -> Ccache | None:
        program = shutil.which("ccache")
        if self.object_cache and not program:
            step.note(msg("ccache is not installed, so objects are not cached"))
        if not self.object_cache or not program:
            return None
        remote = os.environ.get(REMOTE_VARIABLES[0], "")
        if remote and (fault := fault_of_remote(program, remote)):
            step.warn(fault)
            remote = ""
        return Ccache(program, self.object_cache, states, tools, remote)

    def _set_up_distcc(self, tools: Path) -> tuple[dict[str, str], list[str]]:
        """Its variables, and the workers that compile a trial file with this very compiler."""
        if not self.distcc_hosts:
            return {}, []
        if not shutil.which("distcc"):
            step.warn(msg("distcc is not installed, so everything is compiled here"))
            return {}, []
        for name, compiler in self.compilers.items():
            write_script(tools / remote_name(self.identity, name), f'exec {shlex.quote(compiler)} "$@"')
        folder = empty_folder(self.build / "npubuild/distcc")
        (folder / "trial.cpp").write_text("int trial;\n")
        env = {"DISTCC_DIR": str(folder), "DISTCC_BACKOFF_PERIOD": "60", "DISTCC_IO_TIMEOUT": "600"}
        trial = ["timeout", "20", "distcc", remote_name(self.identity, "g++"), "-c", "trial.cpp", "-o", "trial.o"]
        only_there = {"PATH": f"{tools}:{os.environ['PATH']}", "DISTCC_FALLBACK": "0", "DISTCC_SKIP_LOCAL_RETRY": "1"}
        usable = []
        for host in self.distcc_hosts:
            its_env = {**os.environ, **env, **only_there, "DISTCC_HOSTS": host}
            if subprocess.run(trial, cwd=folder, env=its_env, capture_output=True).returncode:
                step.warn(msg("the worker {0} is not used: it does not answer, or has another compiler", host))
            else:
                usable.append(host)
        local = f"--localslots={self.jobs} --localslots_cpp={self.jobs}"
        return env | {"DISTCC_HOSTS": f"{local} {' '.join(usable)} localhost/{self.jobs}"}, usable
