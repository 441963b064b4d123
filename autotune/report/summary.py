"""A run's summary as plain data, which `--json` prints and `tune` returns."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, TypeVar

from autotune.judge.records import Trial
from autotune.judge.results import StudyReport, StudyResults, fastest
from autotune.recipe import Data, as_code

if TYPE_CHECKING:
    from autotune.tuning.run import Run

Key = TypeVar("Key")
DRIFT_WARNING = 0.05
OF_A_STUDY = """space entry device arch grid ttnn_version problem gate latency_source checked_on
    checked_against baseline_source repairing state calls roofline_us bound"""
OF_A_TRIAL = """variant config status reason is_baseline ranked drop_in changes recipe pcc rel_l2
    bit_identical spread_us"""


@dataclass(frozen=True)
class Saving:
    entry: str
    covers: Collection[str]  # the other entries whose calls it times together
    microseconds: float


def counted(savings: Sequence[Saving]) -> list[Saving]:
    """A chain counts in place of its parts where it saves more than they do together.

    >>> parts = [Saving("norm", (), 2), Saving("qkv", (), 5)]
    >>> counted([*parts, Saving("both", ("norm", "qkv"), 6)]) == parts
    True
    """
    chosen: list[Saving] = []
    for saving in sorted(savings, key=lambda saving: len(saving.covers)):
        timed = {saving.entry, *saving.covers}
        rivals = [other for other in chosen if timed & {other.entry, *other.covers}]
        if not rivals or saving.microseconds > sum(other.microseconds for other in rivals):
            chosen = [*(other for other in chosen if other not in rivals), saving]
    return chosen


def picked(record: object, names: str) -> Data:
    """The record's attributes whose `names` are given, with spaces between."""
    return {name: getattr(record, name) for name in names.split()}


def grouped(trials: Iterable[Trial], key: Callable[[Trial], Key]) -> dict[Key, list[Trial]]:
    groups: dict[Key, list[Trial]] = {}
    for trial in trials:
        groups.setdefault(key(trial), []).append(trial)
    return groups


def summarise_run(run: Run) -> Data:
    """The savings are microseconds an inference, by latency source."""
    results = [report.results for report in run.reports]
    return {
        "studies": [summarise(report) for report in run.reports],
        "saving_us": _savings(results, drop_in=False),
        "drop_in_saving_us": _savings(results, drop_in=True),
        "errors": {space: str(error) for space, error in run.errors.items()},
        **picked(run, "skipped interrupted"),
    }


def summarise(report: StudyReport) -> Data:
    results = report.results
    study, trials = results.study, {trial.id: trial for trial in results.trials}
    rejected = grouped((trial for trial in results.trials if trial.rejected), lambda trial: trial.status)
    return {
        "study": study.name,
        **picked(study, OF_A_STUDY),
        "trials": len(trials),
        "valid_configs": report.valid_configs,
        "refused_configs": report.refused,
        "finals_run": study.finals_at is not None,
        "baseline": _trial(report, results.baseline),
        "best": _trial(report, results.winners.best),
        "best_drop_in": _trial(report, results.winners.drop_in),
        "by_hand": _trial(report, trials[report.by_hand_id]) if report.by_hand_id else None,
        "best_not_identical": _inexact(report),
        "variants": {
            name: {"tried": len(own), "best": _trial(report, fastest(t for t in own if t.status == "ok"))}
            for name, own in grouped(results.trials, lambda trial: trial.variant).items()
        },
        "rejections": {
            status: {"count": len(alike), "example": alike[0].reason}
            for status, alike in sorted(rejected.items(), key=lambda item: -len(item[1]))
        },
        "probes": [
            {**picked(item, "probe latency_us reason"), "trial": trials[item.trial_id].number}
            for item in results.probes
        ],
        "warnings": [*report.notes, *_drift(results)],
    }


def _trial(report: StudyReport, trial: Trial | None) -> Data | None:
    if trial is None:
        return None
    finalist = report.results.finals.get(trial.id)
    return {
        "trial": trial.number,
        **picked(trial, OF_A_TRIAL),
        **asdict(report.results.timing(trial)),
        "soaked_calls": report.soaked.get(trial.id) or (finalist.soaked_calls if finalist else 0),
        "code": as_code(trial.recipe),
        "outputs": [asdict(figures) for figures in report.figures.get(trial.id, ())],
    }


def _inexact(report: StudyReport) -> Data | None:
    """The fastest config that is accurate but has other bits."""
    results, best = report.results, report.results.winners.best
    inexact = fastest(t for t in results.trials if t.status == "not_identical" and t.ranked and t.score_us)
    if inexact is None or inexact.score_us is None or results.study.checked_against == "baseline":
        return None
    to_beat = best.score_us if best else None
    if best and results.baseline and results.baseline.score_us and (speedup := results.timing(best).speedup):
        to_beat = results.baseline.score_us / speedup  # as the finals found it, not as the search did
    return dict(_trial(report, inexact) or {}, times_faster_than_best=to_beat and to_beat / inexact.score_us)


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
    return {source: sum(item.microseconds for item in counted(own)) for source, own in by_source.items()}


def _drift(results: StudyResults) -> Iterator[str]:
    for card in dict.fromkeys(row.card for row in results.drift):
        times = [row.latency_us for row in results.drift if row.card == card]
        medians = [statistics.median(times[index : index + 3]) for index in range(len(times) - 2)]
        if medians and max(medians) / min(medians) > 1 + DRIFT_WARNING:
            yield f"The baseline drifted between {min(medians):.2f} and {max(medians):.2f} us on {card}."
