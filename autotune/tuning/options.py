"""What a run was asked to do."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from autotune.defaults import DEFAULT_DB
from autotune.device.job import Supervision
from autotune.device.slot import Slot
from autotune.errors import UsageError, unknown
from autotune.quantities import SIZE, TIME
from autotune.space.declare import DISPATCHES, GATES
from autotune.space.gates import require_valid_pcc

if TYPE_CHECKING:
    from optuna.samplers import BaseSampler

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
    for_budget: bool = False  # a search at any precision that crowns nothing, since the model will choose
    until_settled: bool = False
    soak: int | None = None
    retry: bool = False
    finals: bool = False
    cards: Sequence[int] = ()
    slots: Sequence[Slot] = ()  # the devices, where the caller has taken them already
    reset: bool = False
    compile_ahead: int = 0
    compile_timeout: float = Supervision.compile_seconds
    run_timeout: float | None = None
    cache_limit: int = Supervision.cache_limit
    min_free_disk: int = Supervision.min_free_disk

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
            amount = getattr(self, name)
            if amount is not None and not 0 < amount < math.inf:
                raise UsageError(f"--{name.replace('_', '-')} must be above 0.")
        require_valid_pcc(self.min_pcc)
        if not 0 <= self.seed < 2**32:
            raise UsageError(f"--seed must be from 0 to {2**32 - 1}.")

    @property
    def settings(self) -> dict[str, list[Any]]:
        """`set`, with a list for every name."""
        many = (list, tuple, range)
        return {name: list(given) if isinstance(given, many) else [given] for name, given in self.set.items()}
