"""Assembles the page: served with its data to come, or as one file that holds everything."""

from __future__ import annotations

import base64
import gzip
import hashlib
import json
import re
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

import jinja2

from autotune.errors import UsageError
from autotune.files import write_atomically
from autotune.report.rows import plain
from autotune.store.location import Location, shown_db
from autotune.web.model import model
from autotune.web.overview import overview
from autotune.web.study import details, study

HERE = Path(__file__).parent
# app.js starts the page, so it comes after the scripts that it uses.
SCRIPTS = sorted(HERE.glob("static/*.js"), key=lambda path: (path.stem == "app", path.stem))
LOG_TAIL = 4000  # characters of each log that a file keeps
OUR_DATA = b'<script type="application/gzip" id="data/overview">'
HEAD_BYTES = 1 << 16  # within which that starts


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
        packed[f"study/{row['id']}/trial"] = _pack(details(db, row["id"], log_tail=LOG_TAIL))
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
