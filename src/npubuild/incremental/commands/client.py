"""Sends a wrapper's command to the `Interceptor`, and waits for the result. It must start fast, so it imports little.

Its arguments are the socket, the watcher's log, and the command.
"""

import _socket
import marshal
import os
import sys

RUN_REAL_PROGRAM = 199


def main() -> int:
    address, log, *argv = sys.argv[1:]
    connection = _socket.socket(_socket.AF_UNIX)
    answer = b""
    try:
        connection.connect("\0" + address)
        streams = [os.fstat(number)[1:3] for number in (0, 1)]
        connection.sendall(marshal.dumps((argv, os.getcwd(), dict(os.environ), log, streams)))
        connection.shutdown(_socket.SHUT_WR)
        while more := connection.recv(1 << 16):
            answer += more
    except OSError:  # the interceptor has died; or the build has ended, and a person has stepped into it
        return RUN_REAL_PROGRAM
    sys.stderr.buffer.write(answer[1:])
    return answer[0] if answer else RUN_REAL_PROGRAM


if __name__ == "__main__":
    sys.exit(main())
