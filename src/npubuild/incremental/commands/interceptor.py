"""Puts wrapper scripts on PATH in place of programs. A wrapper sends its command to this process through a socket."""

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
from npubuild.incremental.commands import client
from npubuild.incremental.tracing.watcher import LOG_VARIABLE, Invocation, Watcher

_RETRY_SECONDS = 0.05


class WrapperCall(NamedTuple):
    # Its first argument is the real program.
    invocation: Invocation
    # The watcher's log of the traced command that has started the wrapper, if there is one.
    log: str
    # Whether the caller has redirected the wrapper's input or output.
    is_redirected: bool


# The exit status and the output. None tells the wrapper to run the real program.
Reply = tuple[int, bytes] | None


class Interceptor:
    def __init__(self, folder: Path, watcher: Watcher) -> None:
        self._folder, self._watcher = folder, watcher
        # By the wrapper's name. A wrapper with no handler runs the real program.
        self.handlers: dict[str, Callable[[WrapperCall], Reply]] = {}
        self._address = f"npubuild-{secrets.token_hex(8)}"
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.bind(f"\0{self._address}")  # not a file, since some file systems have no sockets
        self._socket.listen(socket.SOMAXCONN)
        threading.Thread(target=self._serve, daemon=True).start()

    def wrap(self, name: str, real: list[str], pattern: str = "*", prologue: str = "") -> None:
        """Write a wrapper. It runs the shell code `prologue`, and intercepts calls that match the shell `pattern`."""
        send = shlex.join([sys.executable, "-I", "-S", client.__file__, self._address])
        body = f"""\
{prologue}
case " $* " in {pattern})
    (log=${LOG_VARIABLE}; {LOG_VARIABLE}= exec {send} "$log" {name} {shlex.join(real)} "$@")
    status=$?
    [ $status = {client.RUN_REAL_PROGRAM} ] || exit $status
esac
exec {shlex.join(real)} "$@\""""
        write_script(self._folder / name, body)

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
        with ExitStack() as unless_handled:
            connection = unless_handled.enter_context(self._socket.accept()[0])
            _, user, _ = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
            if user == os.geteuid():
                threading.Thread(target=self._handle, args=[connection], daemon=True).start()
                unless_handled.pop_all()

    def _handle(self, connection: socket.socket) -> None:
        with connection, connection.makefile("rb") as incoming:
            try:
                (name, *argv), cwd, env, log, streams = marshal.loads(incoming.read())
            except (EOFError, OSError):  # the caller has been stopped
                return
            is_redirected = streams != [os.fstat(number)[1:3] for number in (0, 1)]
            call = WrapperCall(Invocation(argv, cwd, self._watcher.without_watcher(env)), log, is_redirected)
            try:
                reply = self.handlers[name](call) if name in self.handlers else None
            except Exception as error:  # the real program can still do the work, and is traced as its caller is
                step.report_error(error)
                reply = None
            status, output = reply or (client.RUN_REAL_PROGRAM, b"")
            with suppress(OSError):  # the caller has been stopped
                connection.sendall(bytes([status]) + output)
