"""The process that a step runs in. It leads a session, which ends when it does or when npubuild does."""

import importlib
import json
import os
import select
import signal
import subprocess
import sys
import threading
import time
import traceback
from contextlib import suppress

from npubuild import step
from npubuild.actions.job import Job
from npubuild.engine import session
from npubuild.errors import Problem
from npubuild.redact import learn_secrets

# A package manager gets time to leave its database whole.
_GRACE_SECONDS = {"packages": 60}
_ending = threading.Lock()


def main() -> None:
    with open(os.dup(0), "rb") as lifeline:
        job = Job(**json.loads(lifeline.readline()))
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        # Should this process be killed too, a shell that has no other job takes the group with it.
        backstop = subprocess.Popen(
            ["/bin/sh", "-c", "read _; kill -9 0"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[int(sys.argv[1])],
        )
        watchdog = threading.Thread(target=_watch, args=(job, lifeline.fileno(), backstop.pid), daemon=True)
        watchdog.start()
        try:
            status = _perform(job)
        except BrokenPipeError:  # npubuild is gone, and the watchdog has cleaning up to do
            watchdog.join()
            raise
        _ending.acquire()
        _leave(job, backstop.pid, status)


def _perform(job: Job) -> int:
    os.environ.clear()
    os.environ.update(job.env)
    learn_secrets(job.env)
    sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")  # type: ignore[union-attr]
    try:
        os.chdir(job.cwd)
        return importlib.import_module(f"npubuild.actions.{job.kind}").perform(job) or 0
    except SystemExit as leaving:
        if isinstance(leaving.code, str):
            print(f"error: {leaving.code}")
        return leaving.code if isinstance(leaving.code, int) else int(bool(leaving.code))
    except (Problem, OSError) as problem:
        print(f"npubuild: {problem}")
        step.tell("problem", str(problem))
    except Exception:
        traceback.print_exc()
    return 1


def _watch(job: Job, lifeline: int, backstop: int) -> None:
    while not select.select([lifeline], [], [], 1)[0]:
        _beat(job)
    _ending.acquire()

    def others() -> list[int]:
        return [pid for pid in session.members(os.getpid()) if pid != backstop]

    session.send(others(), signal.SIGSTOP)
    pids = others()
    unfinished = session.files_being_written(pids)
    session.send(pids, signal.SIGTERM)  # lets make delete the targets that it had begun
    session.send(pids, signal.SIGCONT)
    deadline = time.monotonic() + _GRACE_SECONDS.get(job.kind, 2)
    while set(others()) & set(pids) and time.monotonic() < deadline:
        time.sleep(0.02)
    session.kill_all(os.getpid(), spare=backstop)
    for path in unfinished:
        if job.scratch and path.startswith(os.path.realpath(job.scratch) + "/"):
            with suppress(OSError):
                os.unlink(path)
    _leave(job, backstop, 130)


def _beat(job: Job) -> None:
    if job.pulse:
        with suppress(OSError):
            os.utime(job.pulse)


def _leave(job: Job, backstop: int, status: int) -> None:
    session.kill_all(os.getpid(), spare=backstop)
    _beat(job)
    with suppress(OSError):
        sys.stdout.flush()
    os.kill(backstop, signal.SIGKILL)
    os._exit(status)


if __name__ == "__main__":
    main()
