"""Serves the page and its data on loopback."""

from __future__ import annotations

import errno
import re
import sys
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socket import socket

from autotune.errors import AutotuneError, UsageError
from autotune.store.snapshot import open_for_reading
from autotune.web import page
from autotune.web.data import read
from autotune.web.study import NotFound

DEFAULT_PORT = 8050
# Any port, for SSH tunnels. Any other name could be a foreign site's, pointed at this machine.
OUR_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, db: str, port: int) -> None:
        super().__init__(("127.0.0.1", port), PageHandler)
        self.db, self.page, self.plotly = db, page.render(db).encode(), page.plotly_js().encode()
        self.one_reader = threading.Lock()  # bounds the memory, and the CPU taken from a study

    def handle_error(self, request: socket | tuple[bytes, socket], client_address: object) -> None:
        if not isinstance(sys.exc_info()[1], (ConnectionError, TimeoutError)):
            super().handle_error(request, client_address)


class PageHandler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30

    def do_GET(self) -> None:
        hosts = self.headers.get_all("Host") or []
        path = self.path.partition("?")[0]
        if len(hosts) != 1 or not OUR_HOST.fullmatch(hosts[0]):
            self._send(HTTPStatus.FORBIDDEN, "The dashboard answers only as 127.0.0.1 or localhost.")
        elif path == "/":
            self._send(HTTPStatus.OK, self.server.page, "text/html")
        elif path == "/plotly.js":
            self._send(HTTPStatus.OK, self.server.plotly, "text/javascript")
        else:
            try:
                with self.server.one_reader:
                    found = page.encode(read(self.server.db, path))
            except NotFound as error:
                self._send(HTTPStatus.NOT_FOUND, str(error))
            except AutotuneError as error:
                self._send(HTTPStatus.SERVICE_UNAVAILABLE, str(error))
            else:
                self._send(HTTPStatus.OK, found, "application/json")

    do_HEAD = do_GET

    def _send(self, status: HTTPStatus, text: str | bytes, kind: str = "text/plain") -> None:
        body = text.encode(errors="replace") if isinstance(text, str) else text
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "max-age=3600" if kind == "text/javascript" else "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Content-Security-Policy", "frame-ancestors 'none'")
        self.send_header("Cross-Origin-Resource-Policy", "same-origin")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """The page polls, so a line a request would drown the terminal."""


def listen(db: str, port: int | None) -> Server:
    open_for_reading(db).dispose()
    try:
        return Server(db, DEFAULT_PORT if port is None else port)
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return Server(db, 0)
        raise UsageError(f"Cannot listen on port {port}: {error.strerror}. Try another --port.") from None
