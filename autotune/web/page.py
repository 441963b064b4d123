"""Assembles the page: served with its data to come, or as one file that holds everything."""

from __future__ import annotations

import base64
import gzip
import hashlib
import os
import re
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from autotune.errors import UsageError
from autotune.store.location import Location
from autotune.web import data

HERE = Path(__file__).parent
SCRIPTS = (
    "parts",
    "charts",
    "overview",
    "verdict",
    "study",
    "parameters",
    "trials",
    "trial",
    "history",
    "app",
)
LOG_TAIL = 4000  # characters of each log that a file keeps


def plotly_js() -> str:
    return (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")


def render(packed: Mapping[str, str] | None = None) -> str:
    """With `packed` data, the page needs no server."""
    ours = "\n".join((HERE / "static" / f"{name}.js").read_text("utf-8") for name in SCRIPTS)
    scripts = [*([plotly_js()] if packed else []), f'"use strict";\n{ours}']
    scripts = [re.sub(r"(?i)<(?=/script|!--)", r"\\x3c", script) for script in scripts]
    hashes = [base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts]
    template = jinja2.Template((HERE / "templates" / "page.html").read_text("utf-8"), autoescape=True)
    style = (HERE / "static" / "style.css").read_text("utf-8")
    return template.render(scripts=scripts, hashes=hashes, style=style, packed=packed)


def write_file(db: str, path: Path) -> None:
    overview = data.overview(db)
    if path.is_dir() or not path.parent.is_dir():
        raise UsageError(f"Cannot write {path}: --html needs a file's name, in a folder that exists.")
    database = Location.parse(db).file
    if database and str(path.resolve()) in (f"{database}{end}" for end in ("", "-wal", "-shm")):
        raise UsageError(f"{path} is the database. Give --html another name.")
    packed = {"overview": _pack(overview)}
    for study in overview["studies"]:
        packed[f"study/{study['id']}"] = _pack(data.study(db, study["id"]))
        packed[f"study/{study['id']}/trial"] = _pack(data.details(db, study["id"], log_tail=LOG_TAIL))
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_text(render(packed), "utf-8")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _pack(value: Any) -> str:
    """Compressed, so that the file is small and the browser unpacks only the study that is opened."""
    return base64.b64encode(gzip.compress(data.encode(value).encode(), 6, mtime=0)).decode()
