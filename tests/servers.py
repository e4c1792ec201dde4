"""Servers on loopback."""

import http.server
import select
import socket
import socketserver
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from urllib.parse import quote, unquote


@contextmanager
def serving(respond, tls=None):
    """`respond(request)` answers each GET. Yields the base URL. `tls` is a server's SSL context."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            respond(self)

        do_POST = do_GET

        def send(self, status, body=b"", length=None, **headers):
            self.send_response(status)
            for name, value in {"Content_Length": length or len(body), **headers}.items():
                self.send_header(name.replace("_", "-"), str(value))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        server.shutdown()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def socks_proxy():
    """A SOCKS 5 proxy that reaches only loopback. Yields its URL, and the ports that it has been asked for."""
    ports = []

    class Handler(socketserver.StreamRequestHandler):
        rbufsize = 0

        def handle(self):
            self.rfile.read(self.rfile.read(2)[1])
            self.wfile.write(b"\5\0")
            is_a_name = self.rfile.read(4)[3] == 3
            self.rfile.read(self.rfile.read(1)[0] if is_a_name else 4)
            ports.append(int.from_bytes(self.rfile.read(2), "big"))
            with socket.create_connection(("127.0.0.1", ports[-1])) as server:
                self.wfile.write(b"\5\0\0\1" + bytes(6))
                other = {server: self.request, self.request: server}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        yield f"socks5h://127.0.0.1:{proxy.server_address[1]}", ports
        proxy.shutdown()


def index_of(folder):
    """For `serving`: a pip index with the wheels in a folder."""

    def respond(request):
        name = unquote(request.path.rstrip("/").rpartition("/")[2])
        if name.endswith(".whl"):
            return request.send(200, (folder / name).read_bytes())
        links = (f'<a href="/{quote(path.name)}">wheel</a>' for path in folder.glob(f"{name}-*.whl"))
        return request.send(200, "".join(links).encode(), Content_Type="text/html")

    return respond


def git_server(root):
    """For `serving`: the repositories in a folder, by git's own HTTP backend."""

    def respond(request):
        path, _, query = request.path.partition("?")
        env = {"GIT_PROJECT_ROOT": str(root), "GIT_HTTP_EXPORT_ALL": "1", "PATH_INFO": path, "QUERY_STRING": query}
        env |= {"REQUEST_METHOD": request.command, "CONTENT_TYPE": request.headers.get("Content-Type", "")}
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        head, _, body = subprocess.check_output(["git", "http-backend"], input=body, env=env).partition(b"\r\n\r\n")
        return request.send(200, body, Content_Type=head.decode().rpartition("Content-Type: ")[2].split()[0])

    return respond


def trickle(request, length):
    """Answer with a byte now and then, until the client leaves."""
    request.send(200, length=length)
    with suppress(OSError):
        for _ in range(length):
            request.wfile.write(b"\0")
            time.sleep(0.05)
