"""Each study beside the earlier one like it, and what got slower in between."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass

import sqlalchemy as sa

from autotune.space.outcome import UNFINISHED
from autotune.store.snapshot import Record, records

LIKE = ("space", "problem", "arch", "grid", "latency_source")
LEAST_CHANGE = 0.03  # nights differ by more than the samples within one night show
SIGMAS = 3

_STUDIES = """
    SELECT s.id, b.*, w.key AS best_key, w.spread_us, z.key AS baseline_key, d.mean, d.square
    FROM best b
    JOIN autotune_studies s ON s.name = b.study
    LEFT JOIN autotune_trials w ON w.study_id = s.id AND w.number = b.trial
    LEFT JOIN autotune_trials z ON z.study_id = s.id AND z.number = 0 AND z.is_baseline
    LEFT JOIN (
        SELECT study_id, AVG(latency_us) AS mean, AVG(latency_us * latency_us) AS square
        FROM autotune_drift GROUP BY study_id
    ) d ON d.study_id = s.id
    ORDER BY s.id
"""
_COUNTS = "SELECT study_id, status, COUNT(*) AS n FROM autotune_trials GROUP BY study_id, status"
_AGAIN = """
    SELECT t.status, t.ranked, t.spread_us, COALESCE(f.latency_us, t.latency_us) AS latency_us
    FROM autotune_trials t LEFT JOIN autotune_finals f ON f.trial_id = t.id
    WHERE t.study_id = :study AND t.key = :key
"""


def read_history(connection: sa.Connection) -> list[Record]:
    """The `best` view, oldest first, with each study's `counts` by status, `series` and `regressions`.

    Studies of one series are alike in everything in `LIKE`.
    """
    studies = {row["id"]: {**row, "counts": {}, "regressions": []} for row in records(connection, _STUDIES)}
    for row in records(connection, _COUNTS):
        studies[row["study_id"]]["counts"][row["status"]] = row["n"]
    series: dict[str, list[Record]] = {}
    for study in studies.values():
        like = series.setdefault(json.dumps([study[name] for name in LIKE], sort_keys=True), [])
        like.append(study)
        study.update(series=like[0]["id"], trials=sum(study["counts"].values()), noise=_noise(study))
        study.update(previous=None, change=None)
        earlier = like[-2::-1]
        same_baseline = (
            s for s in earlier if s["baseline_key"] == study["baseline_key"] and s["baseline_us"]
        )
        if before := next(same_baseline, None):
            pair = _Pair(before, study)
            study["regressions"] += pair.slower("baseline", before["baseline_us"], study["baseline_us"])
        # Another gate admits other configs, so its winner is no yardstick.
        if before := next((s for s in earlier if s["gate"] == study["gate"] and s["latency_us"]), None):
            again = records(connection, _AGAIN, study=study["id"], key=before["best_key"])
            study["regressions"] += _Pair(before, study).winners(again[0] if again else None)
            change = study["latency_us"] and study["latency_us"] / before["latency_us"] - 1
            study.update(previous=before["study"], change=change)
    return list(studies.values())


def _noise(study: Record) -> float:
    """The relative scatter of one timing: the winner's own, or the baseline's over the night."""
    own = (study["spread_us"] or 0) / study["latency_us"] if study["latency_us"] else 0
    drift = math.sqrt(max(study["square"] / study["mean"] ** 2 - 1, 0)) if study["mean"] else 0
    return max(own, drift)


@dataclass(frozen=True)
class _Pair:
    before: Record
    after: Record

    def winners(self, again: Record | None) -> Iterator[Record]:
        """`again` is the earlier winner's config in the later study."""
        before, after = self.before, self.after
        if before["is_baseline"] and after["is_baseline"] and before["best_key"] == after["best_key"]:
            return
        tried = again is not None and again["status"] not in UNFINISHED
        searching = "running" in after["counts"] or (
            after["latency_source"] == "measured" and not after["finals_at"]
        )
        if after["best_key"] == before["best_key"]:
            yield from self.slower("best", before["latency_us"], after["latency_us"], "the same config")
            return
        if not searching:
            note = "another config" if tried else "the earlier winner was not tried, so it may be the search"
            yield from self.slower("best", before["latency_us"], after["latency_us"], note)
        if again and tried and again["status"] != "ok":
            yield self._row("earlier winner", before["latency_us"], None, None, f"now {again['status']}")
        elif again and tried and again["ranked"] and not before["is_baseline"]:
            yield from self.slower("earlier winner", before["latency_us"], again["latency_us"])

    def slower(self, what: str, old: float, new: float | None, note: str = "the same config") -> list[Record]:
        limit = max(LEAST_CHANGE, SIGMAS * math.hypot(self.before["noise"], self.after["noise"]))
        return [self._row(what, old, new, limit, note)] if new and new / old - 1 > limit else []

    def _row(self, what: str, old: float, new: float | None, limit: float | None, note: str) -> Record:
        return {
            **{name: self.after[name] for name in ("space", "arch", "grid", "latency_source")},
            "what": what,
            "before_us": old,
            "after_us": new,
            "slower_pct": new and 100 * (new / old - 1),
            "noise_pct": limit and 100 * limit,
            "before_ttnn": self.before["ttnn_version"],
            "after_ttnn": self.after["ttnn_version"],
            "before_study": self.before["study"],
            "study": self.after["study"],
            "note": note,
        }
