"""A study's summary as data, which `--json` prints and `text` puts into words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from autotune.recipe import as_code
from autotune.store.reading import Row, StudyResults, fastest

DRIFT_WARNING = 0.05
TRIAL_FACTS = (
    *("variant", "config", "status", "reason", "is_baseline", "ranked", "drop_in", "changes"),
    *("pcc", "rel_l2", "bit_identical", "spread_us"),
)
FACTS = (
    *("space", "entry", "device", "arch", "grid", "ttnn_version", "problem", "gate", "latency_source"),
    *("checked_on", "baseline_source", "calls", "roofline_us", "bound"),
)


def summarise(
    results: StudyResults, configs: int, notes: Sequence[str], by_hand: int | None, soaked: Mapping[int, int]
) -> dict[str, Any]:
    study, trials = results.study, results.trials

    def show(trial: Row | None) -> dict[str, Any] | None:
        if trial is None:
            return None
        calls = (
            results.finals[trial.id].soaked_calls if trial.id in results.finals else soaked.get(trial.id, 0)
        )
        facts = {name: getattr(trial, name) for name in TRIAL_FACTS}
        return {
            "trial": trial.number,
            **facts,
            **results.timing(trial),
            "soaked_calls": calls,
            "code": as_code(trial.recipe),
        }

    rejected = [trial for trial in trials if trial.status != "ok"]
    variants = {
        name: [t for t in trials if t.variant == name] for name in dict.fromkeys(t.variant for t in trials)
    }
    best = results.winner()
    inexact = fastest([t for t in rejected if t.status == "not_identical" and t.ranked and t.score_us])
    to_beat = best and best.score_us
    if best and results.baseline and (speedup := results.timing(best)["speedup"]):
        to_beat = results.baseline.score_us / speedup  # as the finals found it, not as the search did
    gain = to_beat / inexact.score_us if to_beat and inexact else None
    return {
        "study": study.name,
        **{name: getattr(study, name) for name in FACTS},
        "trials": len(trials),
        "valid_configs": configs,
        "finals_run": study.finals_at is not None,
        "baseline": show(results.baseline),
        "best": show(best),
        "best_drop_in": show(results.winner(drop_in=True)),
        "by_hand": show(next((trial for trial in trials if trial.id == by_hand), None)),
        "best_not_identical": inexact and {**(show(inexact) or {}), "times_faster_than_best": gain},
        "variants": {
            name: {"tried": len(rows), "best": show(fastest([t for t in rows if t.status == "ok"]))}
            for name, rows in variants.items()
        },
        "rejections": {
            status: {"count": count, "example": next(t.reason for t in rejected if t.status == status)}
            for status, count in Counter(trial.status for trial in rejected).most_common()
        },
        "warnings": [*notes, *_drift(results)],
    }


def total_saving(summaries: Iterable[Mapping[str, Any]]) -> dict[str, float]:
    """Microseconds saved per inference, by latency source: estimates and measurements are never added."""
    totals: dict[str, float] = {}
    for summary in summaries:
        best, source = summary["best"], summary["latency_source"]
        if best and best["speedup"]:
            totals[source] = totals.get(source, 0) + summary["calls"] * (
                best["baseline_us"] - best["latency_us"]
            )
    return totals


def _drift(results: StudyResults) -> list[str]:
    warnings = []
    for card in dict.fromkeys(row.card for row in results.drift):
        times = [row.latency_us for row in results.drift if row.card == card]
        medians = [sorted(times[index : index + 3])[1] for index in range(len(times) - 2)]
        if medians and max(medians) / min(medians) > 1 + DRIFT_WARNING:
            warnings.append(
                f"The baseline drifted between {min(medians):.2f} and {max(medians):.2f} us on {card}."
            )
    return warnings
