"""A wrapper script runs this to hand its command to npubuild. It must start fast, so it imports little.

Its arguments are the socket, the watcher's log, and the command.
"""

import _socket
import marshal
import os
import sys

RUN_IT_YOURSELF = 199


def main() -> int:
    address, log, *words = sys.argv[1:]
    connection = _socket.socket(_socket.AF_UNIX)
    answer = b""
    try:
        connection.connect("\0" + address)
        streams = [os.fstat(number)[1:3] for number in (0, 1)]
        connection.sendall(marshal.dumps((words, os.getcwd(), dict(os.environ), log, streams)))
        connection.shutdown(_socket.SHUT_WR)
        while more := connection.recv(1 << 16):
            answer += more
    except OSError:  # the relay has died; or the build has ended, and a person has stepped into it
        return RUN_IT_YOURSELF
    sys.stderr.buffer.write(answer[1:])
    return answer[0] if answer else RUN_IT_YOURSELF


if __name__ == "__main__":
    sys.exit(main())
