"""Runs `pip download` with a progress bar. If no index is configured and PyPI is slow, it turns to a mirror."""

import os
import queue
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple
from urllib.parse import urlsplit

from npubuild import step
from npubuild.core import msg
from npubuild.fetch.pace import Pace, Trickles, Turns

PYPI = "https://pypi.org/simple"
MIRRORS_IN_CHINA = ("https://repo.huaweicloud.com/repository/pypi/simple", "https://pypi.tuna.tsinghua.edu.cn/simple")
NO_ANSWER = re.compile(
    r"Retrying \(|Could not fetch URL|HTTP error (5|429)|Max retries|[Tt]imed out|Connection(Reset)?Error"
)
_PROGRESS = re.compile(r"Progress (\d+) of (\d+)$")
# pip gives the whole URL of a file, unless it is PyPI's.
_DOWNLOADING = re.compile(r"\s*Downloading (\S+)")
# Where another index is waiting, pip is not to try for minutes.
_IMPATIENT = {"PIP_RETRIES": "1", "PIP_TIMEOUT": "10"}


class PipResult(NamedTuple):
    succeeded: bool
    output: str


def configured_index(env: Mapping[str, str]) -> str | None:
    """Return the index that pip's own configuration names. It is empty for `no-index`, and None if there is none."""
    listing = subprocess.run([sys.executable, "-m", "pip", "config", "list"], env=env, capture_output=True).stdout
    settings: dict[str, str] = dict(re.findall(r"^([\w.:-]+)='(.*)'$", os.fsdecode(listing), re.MULTILINE))
    for section in (":env:", "download", "global"):
        if settings.get(f"{section}.no-index", "0").lower() not in ("0", "false", "no", "off"):
            return ""
        if index := settings.get(f"{section}.index-url"):
            return index
    return None


def download_from_any(indexes: Sequence[str], command: Sequence[str], cwd: Path, env: Mapping[str, str]) -> PipResult:
    """Run the command on each index in turn, until one answers at a fair pace."""
    turns, result, last = Turns(indexes), PipResult(False, ""), ""
    for index, may_leave in turns:
        if last:
            step.note(msg("{0} is slow or does not answer, so {1} is tried. pip_index= names your own", last, index))
        last, its_env = index, {**env, "PIP_INDEX_URL": index}
        try:
            if may_leave:
                result = download(command, cwd, its_env | _IMPATIENT, watched_index=index)
            else:
                result = download(command, cwd, its_env)
        except Trickles:
            turns.put_off(index)
            continue
        if result.succeeded or not NO_ANSWER.search(result.output):
            break
    return result


def download(command: Sequence[str], cwd: Path, env: Mapping[str, str], watched_index: str = "") -> PipResult:
    """Run the command, and report its progress. Raise `Trickles` if a file of `watched_index` does."""
    logged: list[str] = []
    pace, received = None, 0
    with subprocess.Popen(
        command,
        cwd=cwd,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        preexec_fn=os.setpgrp,  # pip starts a second pip for the other Python, which must end with it
    ) as pip:
        assert pip.stdout
        for line in _lines_and_pauses(pip.stdout):
            if progress := _PROGRESS.match(line):
                received = int(progress[1])
                step.tell("progress", {"done": received, "total": int(progress[2]), "unit": "B"})
            elif line:
                print(line, end="", flush=True)
                logged.append(line)
                pace, received = Pace() if _begins_a_file_of(watched_index, line) else None, 0
            if pace:
                try:
                    pace.check(received)
                except Trickles:
                    os.killpg(pip.pid, signal.SIGKILL)
                    raise
    return PipResult(pip.returncode == 0, "".join(logged))


def _begins_a_file_of(index: str, line: str) -> bool:
    """Tell this index's files from an extra index's, which a mirror would not speed up."""
    file = _DOWNLOADING.match(line)
    return bool(index and file and urlsplit(file[1]).netloc in ("", urlsplit(index).netloc))


def _lines_and_pauses(stream: IO[str]) -> Iterator[str]:
    """Yield each line, and an empty text during a silence. pip says nothing until it has another 256 KiB."""
    lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def read() -> None:
        with suppress(ValueError):  # the stream was closed after a kill
            for line in stream:
                lines.put(line)
        lines.put(None)

    threading.Thread(target=read, daemon=True).start()
    while True:
        try:
            line = lines.get(timeout=0.5)
        except queue.Empty:
            line = ""
        if line is None:
            return
        yield line
