"""Probes the operating system, and the CPUs and memory that this process may really use."""

import math
import os
import re
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from npubuild.core import msg

GIB = 1 << 30


def read(path: Path) -> str:
    """Read a text file. One that cannot be read counts as empty."""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""


def read_pairs(path: Path) -> dict[str, str]:
    """Read lines of `key=value` or `key : value`. The first value of a key counts."""
    pairs = re.findall(r"^[ \t]*([^=:#\n]+?)[ \t]*[=:][ \t]*(.*?)\s*$", read(path), re.MULTILINE)
    return {key: value.strip("\"'") for key, value in reversed(pairs)}


def under(root: Path, path: str | Path) -> Path:
    """Resolve a path of the probed machine under `root`. Absolute links in a mounted image stay in the image."""
    top = str(root).rstrip("/")
    if not top:
        return Path(os.path.realpath(root / path))
    current, parts = "", str(path).split("/")  # text, since pathlib would take a tenth of a run with nothing to do
    for _ in range(200):
        if not parts:
            break
        part = parts.pop(0)
        if part == "..":
            current = current.rpartition("/")[0]
        elif part not in ("", ".") and os.path.islink(link := f"{top}{current}/{part}"):
            target = os.readlink(link)
            current = "" if target.startswith("/") else current
            parts[:0] = f"{target}/".removeprefix(f"{top}/").split("/")
        elif part not in ("", "."):
            current += f"/{part}"
    return Path(top + current)


class SlowProbes:
    # A busy or emulated machine can take many seconds to start any program.
    limit_seconds: float = 60
    # After this long, `announce` is given the command that is waited for.
    patience_seconds: float = 2
    announce: Callable[[str], None] = lambda command: print(f"waiting for {command} to answer")


def ask(
    command: Sequence[str | Path], seconds: float | None = None, env: Mapping[str, str] | None = None
) -> tuple[int | None, str]:
    """Run a program, and return its status and output. After a time-out the status is None.

    One that is stuck in a driver cannot be killed, so it is never waited for.
    """
    seconds = seconds or SlowProbes.limit_seconds
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=env,
            start_new_session=True,
        )
    except OSError as error:
        return 127, str(error)
    output = _output_within(process, min(SlowProbes.patience_seconds, seconds))
    if output is None and seconds > SlowProbes.patience_seconds:
        SlowProbes.announce(str(command[0]))
        output = _output_within(process, seconds - SlowProbes.patience_seconds)
    if output is not None:
        return process.returncode, output
    with suppress(OSError):
        os.killpg(process.pid, 9)
    return None, msg("{0} did not answer within {1} s", command[0], format(seconds, "g"))


def _output_within(process: "subprocess.Popen[bytes]", seconds: float) -> str | None:
    try:
        return process.communicate(timeout=seconds)[0].decode(errors="replace")
    except subprocess.TimeoutExpired:
        return None


def os_release(root: Path) -> dict[str, str]:
    return read_pairs(under(root, "etc/os-release"))


def libc() -> str:
    return os.confstr("CS_GNU_LIBC_VERSION") or "unknown"


def _cgroups(root: Path, controller: str) -> Iterator[Path]:
    """Yield this process's cgroup and all above it, in v2 and v1. A container may see its own as the top."""
    base = root / "sys/fs/cgroup"
    for line in [*read(root / "proc/self/cgroup").splitlines(), "0::/", f"0:{controller}:/"]:
        _, controllers, path = line.split(":", 2)
        if not controllers:
            mounts = {base}
        elif controller in controllers.split(","):
            mounts = {base / controllers, base / controller}
        else:
            continue
        for mount in mounts:
            yield from (mount / str(group).lstrip("/") for group in (Path(path), *Path(path).parents))


def usable_cpus(root: Path) -> int:
    limits = [len(os.sched_getaffinity(0))]
    for group in _cgroups(root, "cpu"):
        words = (
            read(group / "cpu.max") + read(group / "cpu.cfs_quota_us") + " " + read(group / "cpu.cfs_period_us")
        ).split()
        if len(words) == 2 and all(word.isdecimal() and int(word) for word in words):
            limits.append(math.ceil(int(words[0]) / int(words[1])))
    return min(limits)


def usable_gib(root: Path) -> float:
    memory = read_pairs(root / "proc/meminfo") or read_pairs(Path("/proc/meminfo"))  # a mounted image has no /proc
    limits = [int(memory.get("MemAvailable", memory["MemTotal"]).split()[0]) * 1024]
    for group in _cgroups(root, "memory"):
        found = (read(group / name).strip() for name in ("memory.max", "memory.limit_in_bytes"))
        limits += [int(word) - _bytes_in_use(group) for word in found if word.isdecimal()]
    return max(min(limits), 0) / GIB


def _bytes_in_use(group: Path) -> int:
    """Add up a cgroup's memory that the kernel cannot take back, as it can the cache of files."""
    stat = dict(re.findall(r"^(\w+) (\d+)$", read(group / "memory.stat"), re.MULTILINE))
    names = ("total_rss", "total_shmem") if "total_rss" in stat else ("anon", "shmem")  # v1, v2
    return sum(int(stat.get(name, 0)) for name in names)


def existing_parent(path: Path) -> Path:
    return next(folder for folder in (path, *path.parents) if folder.exists())


def free_gib(path: Path) -> float:
    info = os.statvfs(existing_parent(path))
    return info.f_bavail * info.f_frsize / GIB
