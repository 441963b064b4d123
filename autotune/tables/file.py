"""Reads and writes an exported table: a Python file that holds its entries, and the same as JSON."""

from __future__ import annotations

import ast
import difflib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from autotune.errors import UsageError

Entry = dict[str, Any]

FORMAT = 1
WRITER = "ttnn-autotune"
MARK = f"# Written by {WRITER}."
WIDTH = 100


def key_of(entry: Entry) -> tuple[str, str, str]:
    return entry["name"], entry["grid"], str(entry["fp32_acc"])


def read_entries(path: Path) -> list[Entry]:
    """The entries of a table of ours. It is parsed, never run."""
    path = path.with_suffix(".py") if path.suffix == ".json" else path
    text = _text(path)
    if text is None:
        raise UsageError(f"There is no table {path}.")
    if MARK not in "".join(text.splitlines()[:20]):
        raise UsageError(f"{path} was not written by {WRITER}, and is left alone.")
    try:
        values = {
            target.id: ast.literal_eval(node.value)
            for node in ast.parse(text).body
            if isinstance(node, ast.Assign)
            for target in node.targets
            if isinstance(target, ast.Name) and target.id in ("FORMAT", "ENTRIES")
        }
        if values["FORMAT"] > FORMAT:
            raise UsageError(f"{path} has format {values['FORMAT']}, from a newer {WRITER}.")
        entries: list[Entry] = sorted(values["ENTRIES"], key=key_of)
    except (SyntaxError, ValueError, KeyError, TypeError) as error:
        raise UsageError(
            f"{path} is damaged ({error!r}). Restore it, or delete it and export again."
        ) from None
    return entries


def contents(path: Path, fresh: Iterable[Entry]) -> dict[Path, str]:
    """Both files as they should be: what the table holds now, with `fresh` laid over it."""
    if path.suffix != ".py":
        raise UsageError(f"A table is a Python file, so {path} must end in .py.")
    twin = path.with_suffix(".json")
    if (text := _text(twin)) and f'"written_by": "{WRITER}"' not in text:
        raise UsageError(f"{twin} was not written by {WRITER}, and is left alone. Export under another name.")
    entries = {key_of(entry): entry for entry in (*(read_entries(path) if _text(path) else ()), *fresh)}
    ordered = json.loads(json.dumps([entries[key] for key in sorted(entries)]))
    sources = ", ".join(sorted({entry["provenance"]["latency_source"] for entry in ordered}))
    python = (
        f"{MARK} Change it with `autotune export`, not by hand.\n"
        f'"""Tuned ttnn configs. Their times are {sources}; each entry\'s provenance says which."""\n\n'
        f"{Path(__file__).with_name('template.py.txt').read_text()}\n"
        f"FORMAT = {FORMAT}\n\nENTRIES = {_literal(ordered)}\n"
    )
    facts = {"written_by": WRITER, "format": FORMAT, "entries": ordered}
    return {twin: json.dumps(facts, indent=2) + "\n", path: python}


def difference(files: Mapping[Path, str]) -> str:
    """How the files on disk differ from these contents."""
    return "".join(
        line
        for path, text in reversed(list(files.items()))
        for line in difflib.unified_diff(
            (_text(path) or "").splitlines(True),
            text.splitlines(True),
            str(path),
            f"{path} (from the database)",
        )
    )


def write(files: Mapping[Path, str]) -> None:
    """Replace each file atomically, and none until all have been written out."""
    targets = {path.resolve(): text for path, text in files.items() if _text(path) != text}
    partial = {path: path.with_name(f".{path.name}.{os.getpid()}") for path in targets}
    try:
        for path, text in targets.items():
            with partial[path].open("w", encoding="utf-8") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            if path.exists():
                partial[path].chmod(path.stat().st_mode)
        for path in targets:
            partial[path].replace(path)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        for leftover in partial.values():
            if leftover.exists():
                leftover.unlink()


def _text(path: Path) -> str | None:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def _literal(data: Any, indent: str = "") -> str:
    """A Python literal, an item a line where one line is too long. `ascii` keeps all text inert."""
    if not isinstance(data, dict | list) or len(ascii(data)) + len(indent) <= WIDTH - 20:
        return ascii(data)
    inner = indent + "    "
    if isinstance(data, list):
        return "[\n" + "".join(f"{inner}{_literal(item, inner)},\n" for item in data) + f"{indent}]"
    return (
        "{\n"
        + "".join(f"{inner}{key!a}: {_literal(item, inner)},\n" for key, item in data.items())
        + f"{indent}}}"
    )
