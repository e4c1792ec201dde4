"""Wrapper scripts that stand on PATH in place of a program, and hand each call of it to this process."""

import errno
import marshal
import os
import secrets
import shlex
import socket
import struct
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from npubuild import step
from npubuild.core.files import write_script
from npubuild.stages.inside.ask import RUN_IT_YOURSELF
from npubuild.stages.watch import INSIDE, LOG_VARIABLE, Call, Watcher

_RETRY_SECONDS = 0.05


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
        self._address = f"npubuild-{secrets.token_hex(8)}"
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.bind(f"\0{self._address}")  # not a file, since some file systems have no sockets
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
        with self._socket:  # if this thread dies, each wrapper runs its real program
            while True:
                try:
                    self._accept()
                except OSError as error:
                    if error.errno not in (errno.EMFILE, errno.ENFILE, errno.ECONNABORTED):
                        raise
                    time.sleep(_RETRY_SECONDS)

    def _accept(self) -> None:
        with ExitStack() as unless_answered:
            connection = unless_answered.enter_context(self._socket.accept()[0])
            _, user, _ = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
            if user == os.geteuid():
                threading.Thread(target=self._answer, args=[connection], daemon=True).start()
                unless_answered.pop_all()

    def _answer(self, connection: socket.socket) -> None:
        with connection, connection.makefile("rb") as incoming:
            try:
                (name, *words), folder, env, log, streams = marshal.loads(incoming.read())
            except (EOFError, OSError):  # the caller has been stopped
                return
            is_redirected = streams != [os.fstat(number)[1:3] for number in (0, 1)]
            request = Request(Call(words, folder, self._watcher.without_watcher(env)), log, is_redirected)
            try:
                answer = self.handlers[name](request) if name in self.handlers else None
            except Exception as error:  # the real program can still do the work, and is watched as its caller is
                step.report_error(error)
                answer = None
            status, output = answer or (RUN_IT_YOURSELF, b"")
            with suppress(OSError):  # the caller has been stopped
                connection.sendall(bytes([status]) + output)
