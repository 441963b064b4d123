"""A table's entries, and how a study becomes one."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

from autotune.judge.records import Rules, Setup, StudyFacts, Trial
from autotune.judge.results import StudyResults, Timing
from autotune.judge.today import accumulation_of, overlap
from autotune.recipe import TABLES, Data
from autotune.space.gates import Anchor
from autotune.space.params import Value
from autotune.space.pool import Candidate

Record = TypeVar("Record")
TRUST = {"estimate": 0, "sim": 1, "card": 2}


@dataclass(frozen=True, kw_only=True)
class TableConfig:
    variant: str
    config: Mapping[str, Value]
    recipe: Data

    @property
    def candidate(self) -> Candidate:
        return Candidate(self.variant, self.config)

    def is_same(self, other: TableConfig) -> bool:
        return (self.candidate, self.recipe) == (other.candidate, other.recipe)


@dataclass(frozen=True, kw_only=True)
class Choice(TableConfig):
    """A winner. `bit_identical` is None where only an emulation says that it keeps the bits."""

    changes: Sequence[str] = ()
    unlisted: Sequence[str] = ()
    trial: int | None = None
    latency_source: str | None = None
    latency_us: float | None = None
    baseline_us: float | None = None
    speedup: float | None = None
    speedup_low: float | None = None
    speedup_high: float | None = None
    pcc: float | None = None
    rel_l2: float | None = None
    bit_identical: bool | None = None


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """The study that an entry comes from. `checks` and `soaked_calls` are what its winners passed."""

    study: str
    space: str
    device: str
    latency_source: str
    checked_on: str | None
    arch: str | None
    dispatch: str | None
    ttnn_version: str | None
    ttnn_build: str | None
    baseline_source: str | None
    inferred: Sequence[str]
    gate: str
    min_pcc: float
    error_factor: float
    anchor: Anchor
    problem: Mapping[str, Value]
    finals: bool
    setup: Setup
    board: str | None = None
    code: Mapping[str, str] | None = None
    repairing: bool = False
    calls: int = 1
    checks: Sequence[str] = ()
    soaked_calls: int = 0

    @property
    def rules(self) -> Rules:
        return Rules(self.gate, self.min_pcc, self.error_factor)

    @property
    def measured(self) -> bool:
        return self.latency_source == "measured"


@dataclass(frozen=True, kw_only=True)
class Entry:
    name: str
    grid: str
    fp32_acc: bool | None
    call: Any = None  # the keys of the model's calls, as `lookup` makes them
    drop_in: Choice | None
    kernel: Choice | None  # a faster winner, for which the model must change more than a program config
    baseline: TableConfig
    provenance: Provenance
    _as_read: list[Data] = field(default_factory=list, init=False, compare=False, repr=False)

    @classmethod
    def from_data(cls, data: Data) -> Entry:
        """Raises `KeyError`, `TypeError` or `AttributeError` for anything that `as_data` would not give."""
        entry = cls(
            name=str(data["name"]),
            grid=str(data["grid"]),
            fp32_acc=data["fp32_acc"],
            call=data.get("call"),
            drop_in=_record(Choice, data["drop_in"]) if data["drop_in"] else None,
            kernel=_record(Choice, data["kernel"]) if data["kernel"] else None,
            baseline=_record(TableConfig, data["baseline"]),
            provenance=_record(Provenance, data["provenance"]),
        )
        entry._as_read.append(data)
        return entry

    def as_data(self) -> Data:
        """An entry that was read and not changed is written back just as it was."""
        if self._as_read:
            return self._as_read[0]
        return {name: value for name, value in asdict(self).items() if name != "_as_read"}

    @property
    def key(self) -> tuple[str, str, str]:
        return self.name, self.grid, str(self.fp32_acc)

    @property
    def choices(self) -> dict[str, Choice]:
        """The winners that it has, by the words for their kind."""
        kinds = {"drop-in": self.drop_in, "kernel": self.kernel}
        return {kind: choice for kind, choice in kinds.items() if choice}

    def is_baseline(self, choice: Choice) -> bool:
        return choice.candidate == self.baseline.candidate

    def answers(self, name: str, grid: str | None, fp32_acc: bool | None) -> bool:
        return (self.name, self.grid) == (name, grid) and overlap(self.fp32_acc, fp32_acc)

    def collides_with(self, other: Entry) -> bool:
        """Whether both would answer the same look-up."""
        return self.answers(other.name, other.grid, other.fp32_acc)

    def same_problem(self, other: Entry | StudyFacts) -> bool:
        theirs = other.provenance if isinstance(other, Entry) else other
        return (self.provenance.arch, self.provenance.problem) == (theirs.arch, theirs.problem)


def entry_of(results: StudyResults, folder: Path, pick: Trial | None = None) -> Entry | None:
    """The study's entry for a table in `folder`, or None if it has no winner. `pick` stands in for both."""
    study, baseline = results.study, results.baseline
    best, drop_in = pick or results.winners.best, pick or results.winners.drop_in
    if study.device == "replay" or not (baseline and best and (baseline.may_win or study.repairing)):
        return None
    if drop_in and not drop_in.recipe.keys() & {*TABLES, "keywords"}:
        drop_in = None
    chosen = [trial for trial in (best, drop_in) if trial]
    facts = {name.name: getattr(study, name.name) for name in fields(Provenance) if hasattr(study, name.name)}
    proven = results.proof if all(map(results.is_proven, chosen)) else None
    provenance = Provenance(
        **{**facts, "setup": _portable(study.setup, folder)},
        study=study.name,
        finals=proven is not None,
        checks=[check for check in best.checks if all(check in trial.checks for trial in chosen)],
        soaked_calls=proven.soaked_calls if proven else 0,
    )
    return Entry(
        name=study.entry,
        grid=str(study.grid),
        fp32_acc=accumulation_of(baseline.recipe),
        call=study.call,
        drop_in=_choice(results, drop_in) if drop_in else None,
        kernel=_choice(results, best) if not drop_in or best.id != drop_in.id else None,
        baseline=TableConfig(variant=baseline.variant, config=baseline.config, recipe=baseline.recipe),
        provenance=provenance,
    )


def _choice(results: StudyResults, trial: Trial) -> Choice:
    timing = results.timing(trial) if trial.ranked else Timing()
    figures = {**asdict(timing), "pcc": trial.pcc, "rel_l2": trial.rel_l2}
    only_a_guess = trial.bit_identical and not results.study.ran_on_ttnn and not trial.is_baseline
    return Choice(
        variant=trial.variant,
        config=trial.config,
        recipe=trial.recipe,
        changes=trial.changes,
        unlisted=trial.unlisted,
        trial=trial.number,
        latency_source=results.study.latency_source,
        bit_identical=None if only_a_guess else trial.bit_identical,
        **{name: value and float(f"{value:.7g}") for name, value in figures.items()},
    )


def _portable(setup: Setup, folder: Path) -> Setup:
    """With paths from the table's folder, so that they hold in any clone of the model."""
    portable = setup.copy()
    portable.pop("model_repo", None)
    portable.pop("data", None)
    if os.path.isabs(setup["space"]):
        portable["space"] = os.path.relpath(setup["space"], folder)
    portable["inputs"] = {name: os.path.relpath(file, folder) for name, file in setup["inputs"].items()}
    return portable


def _record(kind: type[Record], data: Data) -> Record:
    known = {item.name for item in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: value for name, value in data.items() if name in known})
