"""Has a CMake fetch an https URL from a listener of our own, and looks for the start of a TLS handshake."""

import os
import socket
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from npubuild.api import Problem, msg, step

HANDSHAKE = b"\x16\x03"


def first_bytes(listener: socket.socket) -> bytes:
    try:
        with listener.accept()[0] as connection:
            return connection.recv(2)
    except OSError:
        return b""


def main() -> None:
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        ThreadPoolExecutor(1) as pool,
        tempfile.TemporaryDirectory() as folder,
    ):
        heard = pool.submit(first_bytes, listener)
        url = f"https://127.0.0.1:{listener.getsockname()[1]}/"
        Path(folder, "tls.cmake").write_text(f"file(DOWNLOAD {url} page TIMEOUT 20 STATUS ignored)\n")
        try:
            step.run([sys.argv[1], "-P", "tls.cmake"], Path(folder), {**os.environ, "no_proxy": "*", "NO_PROXY": "*"})
        finally:
            listener.shutdown(socket.SHUT_RDWR)
        if heard.result() != HANDSHAKE:
            fix = msg("Install openssl-devel, then run `{program} clean cmake`.")
            raise Problem(msg("this CMake has no TLS"), fix=fix)
    print("it began a TLS handshake")


if __name__ == "__main__":
    main()
