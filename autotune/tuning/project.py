"""The settings that a model repo keeps under `[tool.autotune]` in its `pyproject.toml`."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from autotune.errors import UsageError, unknown
from autotune.text import decode

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FILE = "pyproject.toml"
SETTINGS = ("opener", "baseline-table", "table", "spaces", "ops")


@dataclass(frozen=True)
class Project:
    """The settings of the model repo, or else of the working directory."""

    root: Path | None = None  # the model repo
    opener: str | None = None
    baseline_table: str | None = None
    table: Path | None = None
    spaces: Path | None = None

    @classmethod
    def load(cls, model_repo: str | Path | None) -> Project:
        root = Path(model_repo or ".").expanduser().resolve()
        if not root.is_dir():
            raise UsageError(f"--model-repo {model_repo} is not a folder.")
        settings = _read_settings(root / FILE)
        if model_repo is None and settings is None:
            return cls()
        settings = settings or {}
        if opener := settings.get("opener") or _find_opener(root):
            opener = _place(root, opener)
        if baseline_table := settings.get("baseline-table"):
            baseline_table = normalize("NFC", baseline_table)
        table = _path(root, settings["table"]) if "table" in settings else None
        spaces = _path(root, settings["spaces"]) if "spaces" in settings else None
        if spaces and not spaces.is_dir():
            raise UsageError(f"{root / FILE}: the spaces folder {spaces} does not exist.")
        return cls(root, opener, baseline_table, table, spaces)


def project_ops(model_repo: str | Path | None = None) -> list[str]:
    """The files and modules that `ops` names in the model repo's settings, or the working directory's."""
    root = Path(model_repo or ".").expanduser()
    settings = _read_settings(root / FILE) or {}
    places = [place.strip() for place in settings.get("ops", "").split(",")]
    return [_place(root, place) for place in places if place]


def _read_settings(path: Path) -> dict[str, str] | None:
    if not path.is_file():
        return None
    try:
        section = tomllib.loads(decode(path.read_bytes())).get("tool", {}).get("autotune")
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise UsageError(f"Cannot read {path}: {error}") from None
    if section is None:
        return None
    if not isinstance(section, dict):
        raise UsageError(f"{path}: tool.autotune must be a table.")
    settings = {}
    for typed, value in section.items():
        key = typed.lower().replace("_", "-")
        if key not in SETTINGS:
            raise unknown(f"setting in {path}:", key, SETTINGS)
        if not isinstance(value, str):
            raise UsageError(f"{path}: {key} must be a string.")
        settings[key] = value.strip()
    return settings


def _path(root: Path, typed: str) -> Path:
    """An accent may be stored in its letter or after it. Use the spelling on disk, or else the first."""
    path = root
    for part in Path(typed).parts:
        composed = path / normalize("NFC", part)
        spellings = (path / part, path / normalize("NFD", part))
        path = next((spelling for spelling in spellings if os.path.exists(spelling)), composed)
    return path


def _place(root: Path, typed: str) -> str:
    """`FILE.py` or `MODULE`, perhaps followed by `:NAME`. A file is relative to `root`."""
    source, colon, name = typed.partition(":")
    return f"{_path(root, source)}{colon}{name}" if source.endswith(".py") else normalize("NFC", typed)


def _find_opener(root: Path) -> str | None:
    """A file `open_device*.py`, up to three folders down, that defines `open_device`."""
    files = []
    for depth in range(4):
        for path in sorted(root.glob("*/" * depth + "open_device*.py")):
            hidden = any(part.startswith(".") for part in path.relative_to(root).parts)
            if not hidden and b"def open_device(" in path.read_bytes():
                files.append(path.relative_to(root))
    if len(files) > 1:
        raise UsageError(
            f"{root} has several device openers: {', '.join(map(str, files))}. Name one in its "
            f'{FILE}: [tool.autotune] opener = "{files[0]}:open_device"'
        )
    return f"{files[0]}:open_device" if files else None
