"""Wrapper scripts that stand on PATH in place of a program, and hand each call of it to this process."""

import marshal
import os
import shlex
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from npubuild.files import remove, write_script
from npubuild.stages.inside.ask import RUN_IT_YOURSELF
from npubuild.stages.watch import INSIDE, LOG_VARIABLE, Call, Watcher


class Request(NamedTuple):
    # Its first word is the real program.
    call: Call
    # That of the watched command which the caller belongs to, if any.
    log: str
    # Whether the caller gives it input or takes its output.
    is_redirected: bool


# The exit status and the messages, or None if the wrapper is to run the real program.
Answer = tuple[int, bytes] | None


class Relay:
    def __init__(self, tools: Path, watcher: Watcher) -> None:
        self._tools, self._watcher = tools, watcher
        # By the wrapper's name. One without a handler runs the real program.
        self.handlers: dict[str, Callable[[Request], Answer]] = {}
        tools.mkdir(parents=True, exist_ok=True)
        remove(tools / "socket")
        # A socket's path may have only about 100 bytes.
        self._address = f"/proc/{os.getpid()}/fd/{os.open(tools, os.O_PATH)}/socket"
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.bind(self._address)
        os.chmod(self._address, 0o600)
        self._socket.listen(socket.SOMAXCONN)
        threading.Thread(target=self._serve, daemon=True).start()

    def wrap(self, name: str, real: list[str], pattern: str = "*", first: str = "") -> None:
        """Only calls whose words fit the shell's `pattern` are handed over. `first` is shell code to run before."""
        ask = shlex.join([sys.executable, "-I", "-S", str(INSIDE / "ask.py"), self._address])
        body = f"""\
{first}
case " $* " in {pattern})
    (log=${LOG_VARIABLE}; {LOG_VARIABLE}= exec {ask} "$log" {name} {shlex.join(real)} "$@")
    status=$?
    [ $status = {RUN_IT_YOURSELF} ] || exit $status
esac
exec {shlex.join(real)} "$@\""""
        write_script(self._tools / name, body)

    def _serve(self) -> None:
        while True:
            threading.Thread(target=self._answer, args=[self._socket.accept()[0]], daemon=True).start()

    def _answer(self, connection: socket.socket) -> None:
        with connection, connection.makefile("rb") as incoming:
            try:
                (name, *words), folder, env, log, streams = marshal.loads(incoming.read())
                is_redirected = streams != [os.fstat(number)[1:3] for number in (0, 1)]
                call = Call(words, folder, self._watcher.without_watcher(env))
                answer = self.handlers[name](Request(call, log, is_redirected)) if name in self.handlers else None
            except OSError as error:
                answer = (1, os.fsencode(f"npubuild: {error}\n"))
            except Exception:
                answer = (1, traceback.format_exc().encode())
            status, output = answer or (RUN_IT_YOURSELF, b"")
            with suppress(OSError):  # the caller has been stopped
                connection.sendall(bytes([status]) + output)
