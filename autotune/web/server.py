"""Delivers the page and its data: from a server on loopback, or as one file."""

from __future__ import annotations

import base64
import errno
import gzip
import hashlib
import json
import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from pathlib import Path

import jinja2

from autotune.errors import AutotuneError, UsageError
from autotune.files import write_atomically
from autotune.report.rows import plain
from autotune.store.location import Location, shown_db
from autotune.store.reading import NotFound
from autotune.store.snapshot import open_for_reading
from autotune.web.pages import details, model, overview, pulse, study_page

DEFAULT_PORT = 8050
# Any port, for SSH tunnels. Any other name could be a foreign site's, pointed at this machine.
OUR_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
HERE, PLOTLY = Path(__file__).parent, files("plotly") / "package_data" / "plotly.min.js"
# app.js starts the page, so it comes after the scripts that it uses.
SCRIPTS = sorted(HERE.glob("static/*.js"), key=lambda path: (path.stem == "app", path.stem))
OUR_DATA = b'<script type="application/gzip" id="data/overview">'
HEAD_BYTES = 1 << 16  # of a file, in which OUR_DATA is looked for


def render(db: str, packed: Mapping[str, str] | None = None) -> str:
    """With `packed` data, the page needs no server."""
    ours = "\n".join(['"use strict";', *(path.read_text("utf-8") for path in SCRIPTS)])
    scripts = [PLOTLY.read_text("utf-8"), ours] if packed else [ours]
    scripts = [re.sub(r"(?i)<(?=/script|!--)", r"\\x3c", script) for script in scripts]
    hashes = [base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts]
    template = jinja2.Template((HERE / "templates" / "page.html").read_text("utf-8"), autoescape=True)
    style = (HERE / "static" / "style.css").read_text("utf-8")
    return template.render(database=shown_db(db), scripts=scripts, hashes=hashes, style=style, packed=packed)


def write_file(db: str, path: Path) -> None:
    front, database = overview(db), Location.parse(db).file
    if str(path.resolve()) in (f"{database}{end}" for end in ("", "-wal", "-shm")):
        raise UsageError(f"{path} is the database. Give --html another name.")
    if path.exists() and not _replaceable(path):
        raise UsageError(f"{path} exists and is not a file that --html wrote. Give --html another name.")
    packed = {"overview": _pack(front), "model": _pack(model(db))}
    for row in front["studies"]:
        packed[f"study/{row['id']}"] = _pack(study_page(db, row["id"]))
        packed[f"study/{row['id']}/trial"] = _pack(details(db, row["id"]))
    write_atomically({path: render(db, packed)})


def _replaceable(path: Path) -> bool:
    """Whether the file is empty, or a page of ours with its data."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(HEAD_BYTES)
    return not start or (start.startswith(b"<!doctype html>") and OUR_DATA in start)


def _pack(value: object) -> str:
    """Compressed, so that the file is small and the browser unpacks only the study that is opened."""
    return base64.b64encode(gzip.compress(encode(value).encode(), 6, mtime=0)).decode()


def encode(value: object) -> str:
    try:
        return json.dumps(value, separators=(",", ":"), default=str, allow_nan=False)
    except ValueError:
        return encode(plain(value))


def read(db: str, path: str) -> object:
    """The data that the page asks for."""
    pages = {"/data/pulse": pulse, "/data/overview": overview, "/data/model": model}
    if path in pages:
        return pages[path](db)
    if not (found := re.fullmatch(r"/data/study/([0-9]{1,9})(?:/trial/([0-9]{1,9}))?", path)):
        raise NotFound("There is no such page.")
    if found[2] is None:
        return study_page(db, int(found[1]))
    return details(db, int(found[1]), int(found[2]))[int(found[2])]


class PageHandler(BaseHTTPRequestHandler):
    timeout = 30
    one_reader = threading.Lock()  # bounds the memory, and the CPU taken from a study
    server: Server

    def handle(self) -> None:
        with suppress(ConnectionError):  # The reader has left.
            super().handle()

    def do_GET(self) -> None:
        status, kind, text = self._answer(self.path.partition("?")[0])
        body = text.encode(errors="replace")
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "max-age=3600" if kind == "text/javascript" else "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Content-Security-Policy", "frame-ancestors 'none'")
        self.send_header("Cross-Origin-Resource-Policy", "same-origin")
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def _answer(self, path: str) -> tuple[int, str, str]:
        if not OUR_HOST.fullmatch(",".join(self.headers.get_all("Host", []))):
            return 403, "text/plain", "The dashboard answers only as 127.0.0.1 or localhost."
        if path in self.server.files:
            return 200, *self.server.files[path]
        try:
            with self.one_reader:
                return 200, "application/json", encode(read(self.server.db, path))
        except AutotuneError as error:
            return 404 if isinstance(error, NotFound) else 503, "text/plain", str(error)

    def log_message(self, format: str, *args: object) -> None:
        """The page polls, so a line a request would drown the terminal."""


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, db: str, port: int) -> None:
        super().__init__(("127.0.0.1", port), PageHandler)
        self.db, plotly = db, PLOTLY.read_text("utf-8")
        self.files = {"/": ("text/html", render(db)), "/plotly.js": ("text/javascript", plotly)}


def listen(db: str, port: int | None) -> Server:
    open_for_reading(db)
    try:
        return Server(db, DEFAULT_PORT if port is None else port)
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return Server(db, 0)
        raise UsageError(f"Cannot listen on port {port}: {error.strerror}. Try another --port.") from None
