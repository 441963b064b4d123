"""What the judge decides from: studies, their trials, every attempt, and the proofs of the finals."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, TypedDict, TypeVar

from autotune.aliases import SHIPPED
from autotune.defaults import TTNN_DEVICES
from autotune.files import identity
from autotune.recipe import Data
from autotune.space.declare import Space
from autotune.space.gates import BLAMELESS, Anchor, Limits, Outcome
from autotune.space.params import Value
from autotune.space.pool import Candidate
from autotune.space.rewrite import Pattern, Rewrite

SOAK_CALLS = 40_000  # hangs have been reported after 30,000
SOAK_SECONDS = 120.0
Test = Literal["trial", "timing", "soak", "model"]
Kind = TypeVar("Kind")
Key = TypeVar("Key")


def record_from(kind: type[Kind], values: Mapping[Any, Any]) -> Kind:
    """A dataclass from those of the `values` that it has fields for."""
    known = {item.name for item in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: value for name, value in values.items() if name in known})


def picked(record: object, names: str) -> Data:
    """The record's attributes whose `names` are given, with spaces between."""
    return {name: getattr(record, name) for name in names.split()}


def grouped(records: Iterable[Kind], key: Callable[[Kind], Key]) -> dict[Key, list[Kind]]:
    groups: dict[Key, list[Kind]] = {}
    for record in records:
        groups.setdefault(key(record), []).append(record)
    return groups


@dataclass(frozen=True)
class Rules:
    """What a run asks of a config. Studies, proofs and entries hold these among their own fields."""

    gate: str
    min_pcc: float
    error_factor: float

    @staticmethod
    def of(asker: Space | Rules) -> Rules:
        return Rules(asker.gate, asker.min_pcc, asker.error_factor)

    def limits_from(self, anchor: Anchor) -> Limits:
        return Limits(self.min_pcc, self.error_factor, anchor)

    def looser_than(self, other: Rules) -> list[str]:
        """The options in which these rules ask for less."""
        looser = {
            f"--gate {self.gate}": (self.gate, other.gate) == ("accurate", "exact"),
            f"--min-pcc {self.min_pcc:g}": self.min_pcc < other.min_pcc,
            f"--error-factor {self.error_factor:g}": self.error_factor > other.error_factor,
        }
        return [option for option, applies in looser.items() if applies]


class Setup(TypedDict, total=False):
    """What it takes to bind a study's space again. A replay has none of it."""

    space: str  # a shipped name or a file
    set: Mapping[str, Sequence[Value]]
    as_declared: Sequence[str]  # those of `set` that were given the value that the space gives them
    inputs: Mapping[str, str]
    reserve_l1: int
    l1_bytes: int  # what a core of its device could allocate, before the reserve
    modules: Sequence[str]
    model_repo: str
    data: str  # the fingerprint of its inputs and its reference
    covers: Sequence[str]  # the entries whose calls this space times together
    knobs: Sequence[str]  # as `optimize --knob` takes them, in a study that has these and no space


def experiment_of(setup: Setup, problem: Mapping[str, Value]) -> dict[str, Value]:
    """The fields of a problem that `--set` changed. One with several values is searched, not set."""
    given = (name for name, values in setup.get("set", {}).items() if len(values) == 1)
    return {name: problem[name] for name in given if name not in setup.get("as_declared", ())}


def space_path(setup: Setup, folder: Path = Path()) -> Path:
    """The space's file. A table names it by a path from the table's own `folder`."""
    reference = setup["space"]
    return folder / reference if reference.endswith(".py") else SHIPPED / f"{reference}.py"


class LastRun(TypedDict, total=False):
    """What the study's last command knew, for readers that load no space."""

    folder: str  # the working directory
    options: Sequence[str]  # those that narrowed or bounded its search
    host: Sequence[str]  # those of the cards, the timeouts and the disk
    export: Sequence[str]  # those that wrote a table
    optimize: Sequence[str]  # the arguments of `optimize`, if the study was a part of that
    configs: int | None  # that the space has, unless the search was narrowed
    space_rules: tuple[str, float, float]  # the fields of the `Rules` that the space itself asks for


@dataclass(frozen=True, kw_only=True)
class StudyKey:
    """What makes times comparable. Give a new field a default, and no stored study's key changes."""

    space: str
    device: str
    arch: str | None = None
    grid: str | None = None
    dispatch: str | None = None
    ttnn_version: str | None = None
    ttnn_build: str | None = None
    reserve_l1: int = 0
    problem: Mapping[str, Value]
    tuned: Sequence[str] = field(default_factory=list)  # the fields that are searched, as a list
    call: str | None = None  # the digest of the model's call, if that was recorded
    inputs: Mapping[str, str] = field(default_factory=dict)  # the digests of what is real, not drawn
    baseline_key: str | None = None
    code: Mapping[str, str] | None = None  # each variant's fingerprint. A study without any is closed.
    emulation: str = ""  # its fingerprint, on the `estimate` device

    @property
    def digest(self) -> str:
        blank = vars(StudyKey(space="", device="", problem={}))
        return identity({name: value for name, value in self._values().items() if value != blank[name]})

    @property
    def closed(self) -> bool:
        """Whether it is not known what code it ran, so that no run can resume it."""
        return self.code is None

    def resumes_as(self, run: StudyKey) -> bool:
        return {**self._values(), "emulation": self.emulation or run.emulation} == run._values()

    def ran_the_same(self, other: StudyKey, variant: str) -> bool:
        """Whether a variant's code is the same in both. A closed study may have run any of its call's."""
        if self.code is None or other.code is None:
            return (self.call or self.space) == (other.call or other.space)
        return self.code.get(variant) == other.code.get(variant)

    def _values(self) -> dict[str, object]:
        return {item.name: getattr(self, item.name) for item in fields(StudyKey)}


def subject_of(problem: object, arch: str | None, grid: str | None, candidate: Candidate) -> str:
    """Equal wherever ttnn is asked to run this config, on this recorded call or these fields."""
    return identity(problem, arch, grid, candidate.key)


@dataclass(frozen=True, kw_only=True)
class StudyFacts(StudyKey, Rules):
    """A study as a run describes it, before it is stored."""

    entry: str  # the name in exported tables
    patterns: Sequence[Pattern] | None = None  # the calls that its entry serves
    inferred: Sequence[str] = ()  # fields that are guesses
    setup: Setup = field(default_factory=Setup)
    command: Sequence[str]  # the arguments of `study` that reopen it
    last_run: LastRun | None = None
    baseline_source: str | None = None
    latency_source: str
    checked_on: str | None = None
    calls: int
    roofline_us: float | None = None
    bound: str | None = None

    @property
    def tuned_for(self) -> str:
        """A recorded call is known by itself, whatever its space is called, and anything else by its name."""
        return self.call or self.entry

    @property
    def has_space(self) -> bool:
        return "space" in self.setup

    @property
    def measured(self) -> bool:
        return self.latency_source == "measured"

    @property
    def ran_on_ttnn(self) -> bool:
        return self.device in TTNN_DEVICES

    @property
    def build(self) -> tuple[str | None, str | None]:
        return self.ttnn_version, self.ttnn_build

    @property
    def data(self) -> tuple[object, ...]:
        """Errors compare between the studies of a space in which this is equal."""
        return self.problem, self.tuned, self.inputs, self.arch, self.ran_on_ttnn, self.setup.get("data")

    def subject(self, candidate: Candidate) -> str | None:
        """An emulation's failures count in no other study."""
        problem = self.call or self.problem
        return subject_of(problem, self.arch, self.grid, candidate) if self.ran_on_ttnn else None


@dataclass(frozen=True, kw_only=True)
class Study(StudyFacts):
    id: int
    name: str
    board: str | None  # that its finals ran on
    anchor: Anchor
    checked_against: str | None  # a `reference`, or where none is known only the `baseline`
    repairing: bool  # its baseline is inaccurate, so that keeping the bits is no virtue
    state: str  # waiting, running, stopped or finished, as its `owner` last said
    owner: str | None
    optuna_id: int
    revision: int
    created_at: datetime
    updated_at: datetime
    finals_owner: str | None
    finals_trial_id: int | None  # what the finals are running now
    finals_at: datetime | None  # when today's winner was proved
    winner_id: int | None
    drop_in_id: int | None

    @property
    def limits(self) -> Limits:
        return self.limits_from(self.anchor)


@dataclass(frozen=True, kw_only=True)
class Description:
    """What today's space says of a config without running it."""

    ranked: bool = True  # false if its time compares only within its variant
    rewrite: Rewrite = field(default_factory=Rewrite)
    drop_in: bool = False
    recipe: Data = field(default_factory=dict)
    unlisted: Sequence[str] = ()  # parameters whose values were asked for outside the space's lists
    ruled_out: str | None = None  # why the space no longer allows it


@dataclass(frozen=True, kw_only=True)
class StoredConfig:
    """A config as the database and the tables hold it, with the recipe of its ttnn objects."""

    variant: str
    config: Mapping[str, Value]
    recipe: Data

    @property
    def candidate(self) -> Candidate:
        return Candidate(self.variant, self.config)

    def is_same(self, other: StoredConfig) -> bool:
        return (self.candidate, self.recipe) == (other.candidate, other.recipe)


@dataclass(frozen=True, kw_only=True)
class Trial(Description, StoredConfig):
    """A config in a study, with the judge's verdict and the figures of its last run."""

    id: int
    study_id: int
    number: int
    subject: str | None
    is_baseline: bool
    status: str
    reason: str | None
    checks: Sequence[str]  # the gates that existed when it last passed them
    latency_us: float | None
    spread_us: float | None
    score_us: float | None  # the latency, scaled by its own card's baseline at the time
    pcc: float | None
    rel_l2: float | None
    max_error: float | None
    bit_identical: bool | None
    card: str | None
    owner: str | None
    optuna_id: int
    revision: int
    finished_at: datetime | None

    @property
    def changes(self) -> list[str]:
        return self.rewrite.sentences

    @property
    def may_win(self) -> bool:
        return self.status == "ok" and self.ranked

    @property
    def rejected(self) -> bool:
        """Whether it has ended without passing, by its own fault or not."""
        return self.status not in ("ok", "running")

    @property
    def failed(self) -> bool:
        return self.status not in BLAMELESS


@dataclass(frozen=True)
class Attempt:
    """One run of a config. It is never changed. `outcome.calls` says how hard the test was."""

    trial_id: int
    study: Study
    as_baseline: bool
    test: Test
    retry: bool
    outcome: Outcome

    @property
    def passed_the_model(self) -> bool:
        return self.test == "model" and not (self.outcome.failure or self.outcome.figures)


@dataclass(frozen=True)
class Timing:
    """A trial's time beside the baseline's."""

    latency_us: float | None = None
    baseline_us: float | None = None
    speedup: float | None = None
    speedup_low: float | None = None
    speedup_high: float | None = None

    def saving_us(self, calls: int) -> float | None:
        """What so many calls save against the baseline, if both were timed."""
        return calls * (self.baseline_us - self.latency_us) if self.baseline_us and self.latency_us else None


@dataclass(frozen=True, kw_only=True)
class Finalist(Timing):
    """How a trial did in the finals."""

    trial_id: int
    verdict: str
    samples: int = 0
    soaked_calls: int = 0
    card: str | None = None


@dataclass(frozen=True, kw_only=True)
class Demand(Rules):
    """What a run wants proved. A soak ends after `soak_calls`, or after `soak_seconds` if that is given."""

    code: Mapping[str, str] | None
    inputs: Sequence[str]  # those that were also gated on real activations
    checks: Sequence[str]
    entrants: Sequence[int]
    soak_calls: int
    soak_seconds: float | None


@dataclass(frozen=True, kw_only=True)
class Proof(Demand):
    """A demand that the finals met, and the winners that they found."""

    winner_id: int
    drop_in_id: int | None
    soaked_calls: int
    proved_at: datetime

    def soaked_for(self, calls: int, seconds: float | None) -> bool:
        """Whether its soak reached so many calls, or else was allowed so many seconds."""
        return self.soaked_calls >= calls or (seconds is not None and (self.soak_seconds or 0) >= seconds)

    def holds(self, demand: Demand) -> bool:
        return (
            self.code == demand.code
            and not self.looser_than(demand)
            and set(self.inputs) >= set(demand.inputs)
            and set(self.checks) >= set(demand.checks)
            and set(self.entrants) == set(demand.entrants)
            and self.soaked_for(demand.soak_calls, demand.soak_seconds)
        )
