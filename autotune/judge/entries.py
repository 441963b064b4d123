"""A table's entries, and how a study becomes one."""

from __future__ import annotations

import itertools
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from autotune.judge.records import Rules, Setup, StoredConfig, StudyFacts, Timing, Trial, record_from
from autotune.judge.results import StudyResults
from autotune.judge.today import accumulation_of, overlap
from autotune.recipe import PASSED_BY_TABLE, Data
from autotune.serving import counts_on
from autotune.space.gates import Anchor
from autotune.space.params import Value
from autotune.space.rewrite import Pattern, Rewrite, share_a_call

TRUST = {"estimate": 0, "sim": 1, "card": 2}  # how far a device's word counts


@dataclass(frozen=True, kw_only=True)
class Choice(Timing, StoredConfig):
    """A winner. `bit_identical` is None where only an emulation says that it keeps the bits."""

    rewrite: Rewrite = field(default_factory=Rewrite)
    unlisted: Sequence[str] = ()
    trial: int | None = None
    latency_source: str | None = None
    pcc: float | None = None
    rel_l2: float | None = None
    bit_identical: bool | None = None

    @classmethod
    def from_data(cls, data: Data) -> Choice:
        return record_from(cls, {**data, "rewrite": Rewrite(**data["rewrite"])})

    def as_data(self) -> Data:
        return {**vars(self), "rewrite": self.rewrite.as_data(), "changes": self.changes}

    @property
    def changes(self) -> list[str]:
        return self.rewrite.sentences


@dataclass(frozen=True, kw_only=True)
class Provenance(Rules):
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
    anchor: Anchor
    problem: Mapping[str, Value]
    finals: bool
    setup: Setup
    call: str | None = None  # as in its study's key
    board: str | None = None
    checked_against: str | None = None
    code: Mapping[str, str] | None = None
    repairing: bool = False
    calls: int = 1
    checks: Sequence[str] = ()
    soaked_calls: int = 0
    model_min_pcc: float | None = None  # the model's accuracy budget, if `optimize` chose it within one
    by_command: bool = False  # `optimize` chose it with the test in the model's command as the only gate

    @property
    def bought(self) -> bool:
        """Whether the model's bits were given up for it."""
        return self.model_min_pcc is not None or self.by_command

    @property
    def budget_option(self) -> str:
        return "--gate command" if self.by_command else f"--min-pcc {self.model_min_pcc:g}"

    @property
    def trust(self) -> int:
        return TRUST[self.device]

    @property
    def measured(self) -> bool:
        return self.latency_source == "measured"

    def own_space(self, folder: Path) -> Path | None:
        """The file of its space, if that is the user's own and still exists. `folder` is the table's."""
        path = folder / self.setup["space"]
        return path if path.is_file() else None


@dataclass(frozen=True, kw_only=True)
class Entry:
    """What a table holds for one call on one grid. Calls that fit its patterns get its drop-in."""

    name: str
    grid: str
    fp32_acc: bool | None
    patterns: Sequence[Pattern] = ()
    drop_in: Choice | None
    kernel: Choice | None  # a faster winner, for which the model must change more than a program config
    baseline: StoredConfig
    provenance: Provenance
    releases: Sequence[str] = ()  # of ttnn, that have proved it. An estimate names none, and counts on any.
    _as_read: Data | None = field(default=None, init=False, compare=False, repr=False)

    @classmethod
    def from_data(cls, data: Data) -> Entry:
        """Raises `KeyError`, `TypeError` or `AttributeError` for anything that `as_data` would not give."""
        entry = cls(
            name=str(data["name"]),
            grid=str(data["grid"]),
            fp32_acc=data["fp32_acc"],
            patterns=data["patterns"],
            drop_in=Choice.from_data(data["drop_in"]) if data["drop_in"] else None,
            kernel=Choice.from_data(data["kernel"]) if data["kernel"] else None,
            baseline=record_from(StoredConfig, data["baseline"]),
            provenance=record_from(Provenance, data["provenance"]),
            releases=list(data["releases"]),
        )
        object.__setattr__(entry, "_as_read", data)
        return entry

    def as_data(self) -> Data:
        """An entry that was read and not changed is written back just as it was."""
        if self._as_read:
            return self._as_read
        data = {name: value for name, value in asdict(self).items() if name != "_as_read"}
        winners = {"drop_in": self.drop_in, "kernel": self.kernel}
        return data | {name: choice.as_data() for name, choice in winners.items() if choice}

    @property
    def key(self) -> tuple[str, str, str]:
        return self.name, self.grid, str(self.fp32_acc)

    @property
    def setting(self) -> str:
        """Equal for entries that do the same to the model."""
        recipe = self.drop_in and self.drop_in.recipe
        parts = [self.tuned_for, self.chip, self.fp32_acc, self.patterns, recipe, self.releases]
        return json.dumps(parts, sort_keys=True)

    @property
    def constants(self) -> Mapping[str, Data]:
        """The model's knobs that it sets. Such an entry serves no call."""
        return self.drop_in.recipe.get("constants", {}) if self.drop_in else {}

    @property
    def placement(self) -> Sequence[Data]:
        """Its rules for where results live. Such an entry has no study, and no patterns of its own."""
        return self.drop_in.recipe.get("placement", []) if self.drop_in else []

    @property
    def tuned_for(self) -> str:
        """As for its study."""
        return self.provenance.call or self.name

    @property
    def chip(self) -> str:
        return f"{self.provenance.arch} {self.grid}"

    @property
    def choices(self) -> dict[str, Choice]:
        """The winners that it has, by the words for their kind."""
        kinds = {"drop-in": self.drop_in, "kernel": self.kernel}
        return {kind: choice for kind, choice in kinds.items() if choice}

    @property
    def is_tuned(self) -> bool:
        """Whether its drop-in gives the model another config than its own."""
        return self.drop_in is not None and self.drop_in.recipe != self.baseline.recipe

    @property
    def has_winner(self) -> bool:
        """Whether any config has beaten its baseline."""
        return not all(map(self.is_baseline, self.choices.values()))

    @property
    def gain(self) -> float:
        """The baseline's time over the drop-in's, or 0."""
        choice = self.drop_in
        return (choice.baseline_us or 0) / choice.latency_us if choice and choice.latency_us else 0

    def within_budget(self, model_min_pcc: float | None, by_command: bool = False) -> Entry:
        """The entry, marked as chosen within this accuracy budget of the whole model."""
        provenance = replace(self.provenance, model_min_pcc=model_min_pcc, by_command=by_command)
        return self if provenance == self.provenance else replace(self, provenance=provenance)

    def counts_on(self, release: str) -> bool:
        return counts_on(self.releases, release)

    def is_baseline(self, choice: Choice) -> bool:
        return choice.candidate == self.baseline.candidate

    def answers(self, name: str, grid: str | None, fp32_acc: bool | None) -> bool:
        return (self.name, self.grid) == (name, grid) and overlap(self.fp32_acc, fp32_acc)

    def shares_calls(self, other: Entry) -> bool:
        pairs = itertools.product(self.patterns, other.patterns)
        return self.chip == other.chip and any(itertools.starmap(share_a_call, pairs))

    def collides_with(self, other: Entry) -> bool:
        """Whether a table can hold only one of them. One whose space was written by hand owns its name."""
        if self.constants and other.constants:  # They are set before the chip is known.
            return True
        if self.placement or other.placement:
            return (self.placement, self.chip) == (other.placement, other.chip)
        if self.provenance.call and other.provenance.call:
            return self.shares_calls(other)
        return self.answers(other.name, other.grid, other.fp32_acc)

    def renamed_as(self, other: Entry) -> Entry:
        """The entry under the name and the space that its call has now."""
        setup: Setup = {**self.provenance.setup, "space": other.provenance.setup["space"]}
        provenance = replace(self.provenance, space=other.provenance.space, setup=setup)
        return replace(self, name=other.name, provenance=provenance)

    def same_problem(self, other: Entry | StudyFacts) -> bool:
        ours, theirs = self.provenance, other.provenance if isinstance(other, Entry) else other
        same = ours.call == theirs.call if ours.call and theirs.call else ours.problem == theirs.problem
        return same and ours.arch == theirs.arch


def laid_over(entries: Sequence[Entry], newer: Sequence[Entry]) -> list[Entry]:
    """Each of the `newer` entries takes the place of those before it that answer the same look-up."""
    found = list(entries)
    for new in newer:
        found = [*(old for old in found if not old.collides_with(new)), new]
    return found


def functions_of(entries: Iterable[Entry]) -> list[str]:
    """The ttnn functions whose calls the entries are for."""
    return sorted({item["function"] for entry in entries for item in entry.patterns})


def first_chip(entries: Sequence[Entry]) -> tuple[str | None, str | None]:
    """The arch and the grid to simulate for a table."""
    return (entries[0].provenance.arch, entries[0].grid) if entries else (None, None)


def entry_of(results: StudyResults, folder: Path, pick: Trial | None = None) -> Entry | None:
    """The study's entry for a table in `folder`, or None if it has no winner. `pick` stands in for both."""
    study, baseline = results.study, results.baseline
    best, drop_in = (pick, pick) if pick else (results.winners.best, results.winners.drop_in)
    if study.device == "replay" or not (best and baseline and (baseline.may_win or study.repairing)):
        return None
    if drop_in and not drop_in.recipe.keys() & {*PASSED_BY_TABLE, "constants"}:
        drop_in = None  # No look-up of a table could hand it to the model.
    chosen = [trial for trial in (best, drop_in) if trial]
    proven = results.proof if all(results.is_proven(trial) or trial.is_baseline for trial in chosen) else None
    facts = dict(vars(study), study=study.name, setup=_portable(study.setup, folder))
    facts["checks"] = [check for check in best.checks if all(check in trial.checks for trial in chosen)]
    facts.update(finals=proven is not None, soaked_calls=proven.soaked_calls if proven else 0)
    return Entry(
        name=study.entry,
        grid=str(study.grid),
        fp32_acc=accumulation_of(baseline.recipe),
        patterns=list(study.patterns or ()),
        drop_in=_choice(results, drop_in) if drop_in else None,
        kernel=_choice(results, best) if not drop_in or best.id != drop_in.id else None,
        baseline=record_from(StoredConfig, vars(baseline)),
        provenance=record_from(Provenance, facts),
        releases=[study.ttnn_version] if study.ttnn_version else [],
    )


def _choice(results: StudyResults, trial: Trial) -> Choice:
    timing = results.timing(trial) if trial.ranked else Timing()
    figures = {**asdict(timing), "pcc": trial.pcc, "rel_l2": trial.rel_l2}
    facts = dict(vars(trial), trial=trial.number, latency_source=results.study.latency_source)
    facts |= {name: value and float(f"{value:.7g}") for name, value in figures.items()}
    if trial.bit_identical and not results.study.ran_on_ttnn and not trial.is_baseline:
        facts["bit_identical"] = None  # It is only a guess.
    return record_from(Choice, facts)


def _portable(setup: Setup, folder: Path) -> Setup:
    """With paths from the table's folder, so that they hold in any clone of the model."""
    portable = setup.copy()
    portable.pop("model_repo", None)
    portable.pop("data", None)
    if os.path.isabs(setup.get("space", "")):
        portable["space"] = os.path.relpath(setup["space"], folder)
    portable["inputs"] = {name: os.path.relpath(file, folder) for name, file in setup["inputs"].items()}
    return portable
