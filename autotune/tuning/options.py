"""What a run was asked to do, and the settings that a model repo keeps in its `pyproject.toml`."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from autotune.defaults import DEFAULT_DB
from autotune.errors import UsageError, unknown
from autotune.quantities import SIZE, TIME
from autotune.space.declare import DISPATCHES, GATES
from autotune.text import decode

if TYPE_CHECKING:
    from optuna.samplers import BaseSampler

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

DEVICES = ("auto", "card", "sim", "estimate")
QUANTITIES = {
    **dict.fromkeys(("time", "compile_timeout", "run_timeout"), TIME),
    **dict.fromkeys(("reserve_l1", "cache_limit", "min_free_disk"), SIZE),
}


@dataclass(frozen=True, kw_only=True)
class Options:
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
    any_precision: bool = False  # with `drop_in`: also what needs only another compute config
    until_settled: bool = False
    soak: int | None = None
    retry: bool = False
    finals: bool = False
    cards: Sequence[int] = ()
    reset: bool = False
    compile_ahead: int = 0
    compile_timeout: float = 300.0
    run_timeout: float | None = None
    cache_limit: int = 10 << 30
    min_free_disk: int = 1 << 30

    def __post_init__(self) -> None:
        for name, quantity in QUANTITIES.items():
            if isinstance(typed := getattr(self, name), str):
                object.__setattr__(self, name, quantity.read(typed))
        for name in ("variants", "cards"):
            if isinstance(one := getattr(self, name), str | int):
                object.__setattr__(self, name, [one])
        for name, choices in (("device", DEVICES), ("gate", GATES), ("dispatch", DISPATCHES)):
            if getattr(self, name) not in (None, *choices):
                raise unknown(name, getattr(self, name), choices)
        for name in ("trials", "time", "error_factor", "soak", "compile_timeout", "run_timeout"):
            if getattr(self, name) is not None and not 0 < getattr(self, name) < float("inf"):
                raise UsageError(f"--{name.replace('_', '-')} must be above 0.")
        if self.min_pcc is not None and not -1 <= self.min_pcc <= 1:
            raise UsageError("--min-pcc must be between -1 and 1.")
        if not 0 <= self.seed < 2**32:
            raise UsageError(f"--seed must be from 0 to {2**32 - 1}.")

    @property
    def settings(self) -> dict[str, list[Any]]:
        """`set`, with a list for every name."""
        many = (list, tuple, range)
        return {name: list(given) if isinstance(given, many) else [given] for name, given in self.set.items()}


@dataclass(frozen=True)
class Project:
    """`[tool.autotune]` of the model repo, or else of the working directory."""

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
        found = _read_settings(root / "pyproject.toml")
        if model_repo is None and found is None:
            return cls()
        found = found or {}
        opener = found.get("opener") or _find_opener(root)
        if opener and opener.partition(":")[0].endswith(".py"):
            opener = str(root / opener)
        table, spaces = (root / found[key] if key in found else None for key in ("table", "spaces"))
        if spaces and not spaces.is_dir():
            raise UsageError(f"{root / 'pyproject.toml'}: the spaces folder {spaces} does not exist.")
        return cls(root, opener, found.get("baseline-table"), table, spaces)


def project_ops() -> list[str]:
    """The files and modules that `ops` of the working directory's `[tool.autotune]` names."""
    places = (_read_settings(Path("pyproject.toml")) or {}).get("ops", "").split(",")
    return [place.strip() for place in places if place.strip()]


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
    known = ("opener", "baseline-table", "table", "spaces", "ops")
    found = {key.lower().replace("_", "-"): value for key, value in section.items()}
    for key, value in found.items():
        if key not in known:
            raise unknown(f"setting in {path}:", key, known)
        if not isinstance(value, str):
            raise UsageError(f"{path}: {key} must be a string.")
    return {key: value.strip() for key, value in found.items()}


def _find_opener(root: Path) -> str | None:
    """A file `open_device*.py`, up to three folders down, that defines `open_device`."""
    files = [
        path.relative_to(root)
        for depth in range(4)
        for path in sorted(root.glob("*/" * depth + "open_device*.py"))
        if not any(part.startswith(".") for part in path.relative_to(root).parts)
        and b"def open_device(" in path.read_bytes()
    ]
    if len(files) > 1:
        raise UsageError(
            f"{root} has several device openers: {', '.join(map(str, files))}. Name one in its "
            f'pyproject.toml: [tool.autotune] opener = "{files[0]}:open_device"'
        )
    return f"{files[0]}:open_device" if files else None
