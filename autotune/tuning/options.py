"""What a run was asked to do, by its options and by `[tool.autotune]` in the model's `pyproject.toml`."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from autotune.defaults import DEFAULT_DB, SIZE, TIME
from autotune.device.job import WorkerOptions
from autotune.device.slot import Slot
from autotune.errors import UsageError, unknown
from autotune.space.declare import DISPATCHES, GATES
from autotune.space.gates import require_valid_pcc

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

if TYPE_CHECKING:
    from optuna.samplers import BaseSampler

DEVICES = ("auto", "card", "sim", "estimate")
TIMES = ("time", "compile_timeout", "run_timeout")
SIZES = ("reserve_l1", "cache_limit", "min_free_disk")

FILE = "pyproject.toml"
SETTINGS = ("opener", "baseline-table", "table", "spaces", "ops", "knobs")


@dataclass(frozen=True, kw_only=True)
class Options(WorkerOptions):
    """The options of `study`. Times are in seconds and sizes in bytes; text such as "8h" is read as those."""

    device: str = "auto"
    trials: int | None = None
    time: float | None = None
    seed: int = 0
    db: str | Path = DEFAULT_DB
    gate: str | None = None
    min_pcc: float | None = None
    error_factor: float | None = None
    variants: Sequence[str] = ()
    set: Mapping[str, Any] = field(default_factory=dict)
    inputs: Mapping[str, str] = field(default_factory=dict)
    arch: str | None = None
    grid: str | None = None
    dispatch: str | None = None
    reserve_l1: int | None = None
    model_repo: str | Path | None = None
    sampler: str | BaseSampler = "pool"
    drop_in: bool = False
    for_budget: bool = False  # a search at any precision that crowns nothing, since the model will choose
    until_settled: bool = False
    soak: int | None = None
    retry: bool = False
    finals: bool = False
    export: str | Path | None = None
    allow_unmeasured: bool = False
    replace: bool = False
    optimize: Sequence[str] = ()  # the arguments of the `optimize` command that these studies are a part of
    cards: Sequence[int] = ()
    slots: Sequence[Slot] = ()  # the devices, where the caller has taken them already
    compile_ahead: int = 0

    def __post_init__(self) -> None:
        for name in (*TIMES, *SIZES):
            if isinstance(typed := getattr(self, name), str):
                object.__setattr__(self, name, (TIME if name in TIMES else SIZE).read(typed))
        many = list | tuple | range
        lists = {name: [*given] if isinstance(given, many) else [given] for name, given in self.set.items()}
        object.__setattr__(self, "set", lists)
        for name in ("variants", "cards"):
            if isinstance(one := getattr(self, name), str | int):
                object.__setattr__(self, name, [one])
        for name, choices in (("device", DEVICES), ("gate", GATES), ("dispatch", DISPATCHES)):
            if getattr(self, name) not in (None, *choices):
                raise unknown(name, getattr(self, name), choices)
        for name in ("trials", "error_factor", "soak", *TIMES):
            if (amount := getattr(self, name)) is not None and not 0 < amount < math.inf:
                raise UsageError(f"--{name.replace('_', '-')} must be above 0.")
        require_valid_pcc(self.min_pcc)
        if not 0 <= self.seed < 2**32:
            raise UsageError(f"--seed must be from 0 to {2**32 - 1}.")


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
        table = root / settings["table"] if "table" in settings else None
        spaces = root / settings["spaces"] if "spaces" in settings else None
        if spaces and not spaces.is_dir():
            raise UsageError(f"{root / FILE}: the spaces folder {spaces} does not exist.")
        return cls(root, opener, settings.get("baseline-table"), table, spaces)


def project_ops(model_repo: str | Path | None = None) -> list[str]:
    """The files and modules that `ops` names in the model repo's settings, or the working directory's."""
    root = Path(model_repo or ".").expanduser()
    places = (_read_settings(root / FILE) or {}).get("ops", "").split(",")
    return [_place(root, place) for place in map(str.strip, places) if place]


def project_knobs(model_repo: str | Path | None) -> list[str] | dict[str, object]:
    """The `knobs` of the settings, likewise."""
    return (_read_settings(Path(model_repo or ".").expanduser() / FILE) or {}).get("knobs", [])


def _read_settings(path: Path) -> dict[str, Any] | None:
    if not path.is_file():
        return None
    try:
        section = tomllib.loads(path.read_text("utf-8-sig")).get("tool", {}).get("autotune")
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise UsageError(f"Cannot read {path}: {error}") from None
    if not isinstance(section, dict | None):
        raise UsageError(f"{path}: tool.autotune must be a table.")
    for key, value in (section or {}).items():
        if key not in SETTINGS:
            raise unknown(f"setting in {path}:", key, SETTINGS)
        if not isinstance(value, list | dict | str if key == "knobs" else str):
            raise UsageError(f"{path}: {key} must be a {'list or a table' if key == 'knobs' else 'string'}.")
    return section


def _place(root: Path, typed: str) -> str:
    """`FILE.py` or `MODULE`, perhaps followed by `:NAME`. A file is relative to `root`."""
    source, colon, name = typed.partition(":")
    return f"{root / source}{colon}{name}" if source.endswith(".py") else typed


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
