"""Delivers the page and its data: from a server on loopback, or as one file."""

from __future__ import annotations

import base64
import errno
import gzip
import hashlib
import json
import re
import sys
import threading
from collections import Counter
from collections.abc import Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from pathlib import Path
from socket import socket

import jinja2
import sqlalchemy as sa

from autotune.errors import AutotuneError, UsageError
from autotune.files import write_atomically
from autotune.report.rows import plain
from autotune.store import schema
from autotune.store.location import Location, shown_db
from autotune.store.owners import read_states
from autotune.store.snapshot import open_for_reading, snapshot
from autotune.web.overview import model, overview
from autotune.web.study import NotFound, details, study

DEFAULT_PORT = 8050
# Any port, for SSH tunnels. Any other name could be a foreign site's, pointed at this machine.
OUR_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
HERE = Path(__file__).parent
# app.js starts the page, so it comes after the scripts that it uses.
SCRIPTS = sorted(HERE.glob("static/*.js"), key=lambda path: (path.stem == "app", path.stem))
OUR_DATA = b'<script type="application/gzip" id="data/overview">'
HEAD_BYTES = 1 << 16  # of a file, in which OUR_DATA is looked for


def plotly_js() -> str:
    return (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")


def render(db: str, packed: Mapping[str, str] | None = None) -> str:
    """With `packed` data, the page needs no server."""
    ours = "\n".join(path.read_text("utf-8") for path in SCRIPTS)
    scripts = [plotly_js()] if packed else []
    scripts.append(f'"use strict";\n{ours}')
    scripts = [re.sub(r"(?i)<(?=/script|!--)", r"\\x3c", script) for script in scripts]
    hashes = [base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts]
    template = jinja2.Template((HERE / "templates" / "page.html").read_text("utf-8"), autoescape=True)
    style = (HERE / "static" / "style.css").read_text("utf-8")
    database = shown_db(db)
    return template.render(database=database, scripts=scripts, hashes=hashes, style=style, packed=packed)


def write_file(db: str, path: Path) -> None:
    front = overview(db)
    if path.is_dir() or not path.parent.is_dir():
        raise UsageError(f"Cannot write {path}: --html needs a file's name, in a folder that exists.")
    database = Location.parse(db).file
    if database and str(path.resolve()) in (f"{database}{end}" for end in ("", "-wal", "-shm")):
        raise UsageError(f"{path} is the database. Give --html another name.")
    if path.exists() and not _replaceable(path):
        raise UsageError(f"{path} exists and is not a file that --html wrote. Give --html another name.")
    packed = {"overview": _pack(front), "model": _pack(model(db))}
    for row in front["studies"]:
        packed[f"study/{row['id']}"] = _pack(study(db, row["id"]))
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
    if found := re.fullmatch(r"/data/study/([0-9]{1,9})(?:/trial/([0-9]{1,9}))?", path):
        if found[2] is None:
            return study(db, int(found[1]))
        return details(db, int(found[1]), int(found[2]))[int(found[2])]
    raise NotFound("There is no such page.")


def pulse(db: str) -> dict[int | str, str]:
    """For each study, a stamp that changes whenever its page would, as another study of its entry can."""
    studies, drift = schema.studies.c, schema.drift.c
    with snapshot(db) as connection:
        states = read_states(connection)
        readings = dict(
            connection.execute(sa.select(drift.study_id, sa.func.count()).group_by("study_id")).all()
        )
        rows = connection.execute(sa.select(studies.id, studies.entry, studies.revision).order_by("id")).all()
        of_the_model = [
            connection.scalar(sa.select(sa.func.max(table.c.id)))
            for table in (schema.discoveries, schema.reports)
        ]
    writes: Counter[str] = Counter()
    for row in rows:
        writes[row.entry] += row.revision
    stamps = {
        row.id: f"{writes[row.entry]} {readings.get(row.id)} {states[row.id]} {of_the_model}" for row in rows
    }
    return {**stamps, "model": str(of_the_model)} if any(of_the_model) else stamps


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, db: str, port: int) -> None:
        super().__init__(("127.0.0.1", port), PageHandler)
        self.db, self.page, self.plotly = db, render(db).encode(), plotly_js().encode()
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
                    found = encode(read(self.server.db, path))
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
