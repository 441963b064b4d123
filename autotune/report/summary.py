"""A run's summary as data, which `--json` prints and `tune` returns."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, TypedDict, cast

from autotune.judge.records import Trial
from autotune.judge.results import StudyReport, StudyResults, fastest
from autotune.recipe import Data, as_code
from autotune.space.params import Value

if TYPE_CHECKING:
    from autotune.tuning.run import Run

DRIFT_WARNING = 0.05


class TrialSummary(TypedDict):
    trial: int
    variant: str
    config: Mapping[str, Value]
    status: str
    reason: str | None
    is_baseline: bool
    ranked: bool
    drop_in: bool
    changes: Sequence[str]
    recipe: Data
    code: str
    pcc: float | None
    rel_l2: float | None
    bit_identical: bool | None
    outputs: Sequence[Data]  # the figures of each output on each input set
    spread_us: float | None
    latency_us: float | None
    baseline_us: float | None
    speedup: float | None
    speedup_low: float | None
    speedup_high: float | None
    soaked_calls: int


class InexactSummary(TrialSummary):
    times_faster_than_best: float | None


class VariantSummary(TypedDict):
    tried: int
    best: TrialSummary | None


class Rejection(TypedDict):
    count: int
    example: str | None


class ProbeSummary(TypedDict):
    probe: str
    trial: int
    latency_us: float | None
    reason: str | None


class Summary(TypedDict):
    study: str
    space: str
    entry: str
    device: str
    arch: str | None
    grid: str | None
    ttnn_version: str | None
    problem: Mapping[str, Value]
    gate: str
    latency_source: str
    checked_on: str | None
    checked_against: str | None
    baseline_source: str | None
    repairing: bool
    state: str
    calls: int
    roofline_us: float | None
    bound: str | None
    trials: int
    valid_configs: int
    refused_configs: int
    finals_run: bool
    baseline: TrialSummary | None
    best: TrialSummary | None
    best_drop_in: TrialSummary | None
    by_hand: TrialSummary | None
    best_not_identical: InexactSummary | None
    variants: Mapping[str, VariantSummary]
    rejections: Mapping[str, Rejection]
    probes: Sequence[ProbeSummary]
    warnings: Sequence[str]


class RunSummary(TypedDict):
    """The savings are microseconds an inference, by latency source."""

    studies: Sequence[Summary]
    saving_us: Mapping[str, float]
    drop_in_saving_us: Mapping[str, float]
    errors: Mapping[str, str]
    skipped: Mapping[str, str]
    interrupted: bool


@dataclass(frozen=True)
class Saving:
    entry: str
    covers: Collection[str]  # the other entries whose kernels it times together
    microseconds: float

    @property
    def kernels(self) -> set[str]:
        return {self.entry, *self.covers}


def counted(savings: Sequence[Saving]) -> list[Saving]:
    """A chain counts in place of its parts where it saves more than they do together.

    >>> parts = [Saving("norm", (), 2), Saving("qkv", (), 5)]
    >>> counted([*parts, Saving("both", ("norm", "qkv"), 6)]) == parts
    True
    """
    chosen: list[Saving] = []
    for saving in sorted(savings, key=lambda saving: len(saving.covers)):
        rivals = [other for other in chosen if other.kernels & saving.kernels]
        if not rivals or saving.microseconds > sum(other.microseconds for other in rivals):
            chosen = [*(other for other in chosen if other not in rivals), saving]
    return chosen


def summarise_run(run: Run) -> RunSummary:
    results = [report.results for report in run.reports]
    return RunSummary(
        studies=[summarise(report) for report in run.reports],
        saving_us=_savings(results, drop_in=False),
        drop_in_saving_us=_savings(results, drop_in=True),
        errors={space: str(error) for space, error in run.errors.items()},
        skipped=run.skipped,
        interrupted=run.interrupted,
    )


def summarise(report: StudyReport) -> Summary:
    results = report.results
    study, trials = results.study, results.trials

    def show(trial: Trial | None) -> TrialSummary | None:
        return _trial(report, trial) if trial else None

    variants = _grouped(trials, lambda trial: trial.variant)
    rejected = _grouped((trial for trial in trials if trial.rejected), lambda trial: trial.status)
    numbers = {trial.id: trial.number for trial in trials}
    summary = _same_names(study, Summary)
    summary.update(
        study=study.name,
        trials=len(trials),
        valid_configs=report.valid_configs,
        refused_configs=report.refused,
        finals_run=study.finals_at is not None,
        baseline=show(results.baseline),
        best=show(results.winners.best),
        best_drop_in=show(results.winners.drop_in),
        by_hand=show(next((trial for trial in trials if trial.id == report.by_hand_id), None)),
        best_not_identical=_inexact(report),
        variants={
            name: VariantSummary(tried=len(own), best=show(fastest(t for t in own if t.status == "ok")))
            for name, own in variants.items()
        },
        rejections={
            status: Rejection(count=len(alike), example=alike[0].reason)
            for status, alike in sorted(rejected.items(), key=lambda item: -len(item[1]))
        },
        probes=[
            ProbeSummary(
                probe=item.probe, trial=numbers[item.trial_id], latency_us=item.latency_us, reason=item.reason
            )
            for item in results.probes
        ],
        warnings=[*report.notes, *_drift(results)],
    )
    return cast(Summary, summary)


def _same_names(record: object, kind: type) -> dict[str, object]:
    """The keys of a summary that are simply the record's attributes of the same names."""
    return {name: getattr(record, name) for name in kind.__annotations__ if hasattr(record, name)}


def _grouped(trials: Iterable[Trial], key: Callable[[Trial], str]) -> dict[str, list[Trial]]:
    groups: dict[str, list[Trial]] = {}
    for trial in trials:
        groups.setdefault(key(trial), []).append(trial)
    return groups


def _trial(report: StudyReport, trial: Trial) -> TrialSummary:
    finalist = report.results.finals.get(trial.id)
    summary = _same_names(trial, TrialSummary)
    summary.update(
        asdict(report.results.timing(trial)),
        trial=trial.number,
        soaked_calls=report.soaked.get(trial.id) or (finalist.soaked_calls if finalist else 0),
        code=as_code(trial.recipe),
        outputs=[asdict(figures) for figures in report.figures.get(trial.id, ())],
    )
    return cast(TrialSummary, summary)


def _inexact(report: StudyReport) -> InexactSummary | None:
    """The fastest config that is accurate but has other bits."""
    results, best = report.results, report.results.winners.best
    inexact = fastest(t for t in results.trials if t.status == "not_identical" and t.ranked and t.score_us)
    if inexact is None or inexact.score_us is None or results.study.checked_against == "baseline":
        return None
    to_beat = best.score_us if best else None
    if best and results.baseline and results.baseline.score_us and (speedup := results.timing(best).speedup):
        to_beat = results.baseline.score_us / speedup  # as the finals found it, not as the search did
    return {**_trial(report, inexact), "times_faster_than_best": to_beat and to_beat / inexact.score_us}


def _savings(studies: Sequence[StudyResults], drop_in: bool) -> dict[str, float]:
    """Estimates and measurements are never added."""
    by_source: dict[str, list[Saving]] = {}
    for results in studies:
        study = results.study
        winner = results.winners.drop_in if drop_in else results.winners.best
        timing = results.timing(winner) if winner else None
        if timing and timing.speedup and (saved := timing.saving_us(study.calls)) is not None:
            saving = Saving(study.entry, study.setup.get("covers", ()), saved)
            by_source.setdefault(study.latency_source, []).append(saving)
    return {
        source: sum(item.microseconds for item in counted(savings)) for source, savings in by_source.items()
    }


def _drift(results: StudyResults) -> list[str]:
    warnings = []
    for card in dict.fromkeys(row.card for row in results.drift):
        times = [row.latency_us for row in results.drift if row.card == card]
        medians = [statistics.median(times[index : index + 3]) for index in range(len(times) - 2)]
        if medians and max(medians) / min(medians) > 1 + DRIFT_WARNING:
            warnings.append(
                f"The baseline drifted between {min(medians):.2f} and {max(medians):.2f} us on {card}."
            )
    return warnings
