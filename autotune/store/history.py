"""What got slower or began to fail between studies. Only the same config is compared on both sides."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa

from autotune.judge.records import Study, Trial
from autotune.judge.results import StudyResults
from autotune.space.outcome import Figures
from autotune.space.pool import Candidate
from autotune.store.reading import read_figures
from autotune.store.snapshot import Record, records

LIKE = ("space", "problem", "arch", "grid", "latency_source")
LEAST_CHANGE = 0.03  # nights differ by more than the samples within one night show
SIGMAS = 3

_BEST = "SELECT s.id, b.* FROM best b JOIN autotune_studies s ON s.name = b.study ORDER BY s.id"
_COUNTS = "SELECT study_id, status, COUNT(*) AS n FROM autotune_trials GROUP BY study_id, status"
_DRIFT = """
    SELECT study_id, AVG(latency_us) AS mean, AVG(latency_us * latency_us) AS square
    FROM autotune_drift GROUP BY study_id, card
"""


@dataclass(frozen=True)
class Regression:
    """`after_us` is None if the config fails now. On another board it is scaled by the two baselines."""

    space: str
    arch: str | None
    grid: str | None
    latency_source: str
    what: str  # baseline, best or earlier winner
    before_us: float | None
    after_us: float | None
    slower_pct: float | None
    noise_pct: float | None
    before_ttnn: str | None
    after_ttnn: str | None
    before_study: str
    study: str
    note: str


@dataclass(frozen=True)
class _Night:
    """A study's results, and the figures of its inaccurate trials."""

    results: StudyResults
    drift: float
    figures: Mapping[int, Sequence[Figures]]

    @property
    def study(self) -> Study:
        return self.results.study

    @property
    def settled(self) -> bool:
        return self.results.proof is not None if self.study.measured else self.study.state == "finished"

    @property
    def noise(self) -> float:
        """The relative scatter of one timing: the winner's own, or the baseline's over the night."""
        best = self.results.winners.best
        return max((best.spread_us or 0) / best.latency_us if best and best.latency_us else 0, self.drift)

    def times(self, trial: Trial) -> tuple[float | None, float | None]:
        """A trial's time, and the baseline's on the same card at about the same time."""
        final, baseline = self.results.finals.get(trial.id), self.results.baseline
        if final and final.latency_us:
            beside = self.results.finals.get(baseline.id) if baseline else None
            return final.latency_us, final.baseline_us or (beside.latency_us if beside else None)
        own = trial.latency_us if trial.is_baseline else trial.score_us
        return own, baseline.score_us if baseline else None


@dataclass(frozen=True)
class _Pair:
    """One config, which passed `before` and has been tried `after`."""

    before: _Night
    old: Trial
    after: _Night
    new: Trial

    @property
    def same_baseline(self) -> bool:
        return self.before.study.baseline_key == self.after.study.baseline_key

    @property
    def other_board(self) -> bool:
        """Only the finals record a board. Without one, the cards' names have to tell."""
        boards = {self.before.study.board, self.after.study.board}
        return len(boards) > 1 and (None not in boards or self.old.card != self.new.card)

    @property
    def ratio(self) -> float | None:
        """Of the new time to the old, if they can be compared."""
        (old, old_baseline), (new, new_baseline) = self.before.times(self.old), self.after.times(self.new)
        if not (old and new) or self.new.status not in ("ok", "not_identical"):
            return None
        if not self.other_board:
            return new / old
        if self.new.is_baseline or not (self.same_baseline and old_baseline and new_baseline):
            return None
        return (new / new_baseline) / (old / old_baseline)

    @property
    def broke(self) -> bool:
        """Whether it now fails what it passed then. Stricter rules or other inputs are not ttnn's doing."""
        before, after, status = self.before.study, self.after.study, self.new.status
        same_inputs = before.real_inputs == after.real_inputs
        if status == "not_identical":
            return bool(self.old.bit_identical) and self.same_baseline and same_inputs
        if status == "inaccurate":
            figures = self.after.figures[self.new.id]
            by_stricter_limits = after.limits.breach(figures) and not before.limits.breach(figures)
            return same_inputs and not by_stricter_limits
        if status == "l1_overflow":
            return after.setup.get("reserve_l1", 0) <= before.setup.get("reserve_l1", 0)
        return self.new.failed and not self.new.ruled_out

    def regression(self, what: str) -> Regression | None:
        before, after, ratio = self.before.study, self.after.study, self.ratio
        limit = max(LEAST_CHANGE, SIGMAS * math.hypot(self.before.noise, self.after.noise))
        if self.broke:
            ratio, note = None, f"now {self.new.status}"
        elif ratio and ratio - 1 > limit:
            note = "the same config" + ", by its ratio to the baseline on another board" * self.other_board
        else:
            return None
        variant = self.new.variant
        if before.code and after.code and before.code.get(variant) != after.code.get(variant):
            note += ", with edited code"
        old, _ = self.before.times(self.old)
        return Regression(
            **{name: getattr(after, name) for name in ("space", "arch", "grid", "latency_source")},
            what=what,
            before_us=old,
            after_us=old and ratio and old * ratio,
            slower_pct=ratio and 100 * (ratio - 1),
            noise_pct=ratio and 100 * limit,
            before_ttnn=before.ttnn_version,
            after_ttnn=after.ttnn_version,
            before_study=before.name,
            study=after.name,
            note=note,
        )


@dataclass
class _Series:
    """Studies that are alike. A winner is `watched` until a study that tried it has settled on another."""

    nights: list[_Night] = field(default_factory=list)
    watched: list[Candidate] = field(default_factory=list)
    alarms: dict[Candidate, Regression] = field(default_factory=dict)  # that no later study has answered

    def add(self, night: _Night) -> Record:
        """What the study adds to its row of the history."""
        results = night.results
        roles = self._roles(results)
        pairs = {candidate: pair for candidate in roles if (pair := self._pair(night, candidate))}
        regressions = []
        for candidate, pair in pairs.items():
            self.alarms.pop(candidate, None)
            if regression := pair.regression(roles[candidate]):
                self.alarms[candidate] = regression
                regressions.append(vars(regression))
        untried = [candidate for candidate in self.watched if candidate not in pairs]
        yardstick = next((pairs[candidate] for candidate in self.watched if candidate in pairs), None)
        if night.settled and results.winners.best:
            self._settle(night, untried)
        self.nights.append(night)
        return {
            "series": self.nights[0].study.id,
            "noise": night.noise,
            "regressions": regressions,
            "previous": yardstick.before.study.name if yardstick else None,
            "change": yardstick.ratio - 1 if yardstick and yardstick.ratio else None,
            "partial": not night.settled or bool(untried and not yardstick),
        }

    def _settle(self, night: _Night, untried: Sequence[Candidate]) -> None:
        results = night.results
        winners = [trial.candidate for trial in (results.winners.best, results.winners.drop_in) if trial]
        self.watched = list(dict.fromkeys([*untried, *winners]))
        in_use = self._roles(results)
        self.alarms = {
            candidate: alarm
            for candidate, alarm in self.alarms.items()
            if candidate in in_use or alarm.study == night.study.name
        }

    def _roles(self, results: StudyResults) -> dict[Candidate, str]:
        """The configs that matter in a study, and what each is called."""
        roles: dict[Candidate, str] = {}
        for trial, what in ((results.baseline, "baseline"), (results.winners.best, "best")):
            if trial:
                roles.setdefault(trial.candidate, what)
        return roles | {candidate: "earlier winner" for candidate in self.watched if candidate not in roles}

    def _pair(self, night: _Night, candidate: Candidate) -> _Pair | None:
        """With the last study in which the config passed."""
        new = night.results.find(candidate)
        if new and (new.status == "ok" or new.failed):
            for before in reversed(self.nights):
                if (old := before.results.find(candidate)) and old.status == "ok":
                    return _Pair(before, old, night, new)
        return None


def read_history(connection: sa.Connection, contenders: Mapping[int, StudyResults]) -> list[Record]:
    """The `best` view, oldest first, with each study's `counts` by status, `series` and `regressions`.

    Studies of one series are alike in everything in `LIKE`. `change` is that of the earlier winner's own
    time, `partial` marks a search that cannot be held against the earlier ones, and `alarms` are the
    regressions that no later study has answered.
    """
    rows = {row["id"]: {**row, "counts": {}} for row in records(connection, _BEST)}
    for row in records(connection, _COUNTS):
        rows[row["study_id"]]["counts"][row["status"]] = row["n"]
    drift: dict[int, float] = defaultdict(float)
    for row in records(connection, _DRIFT):
        scatter = math.sqrt(max(row["square"] / row["mean"] ** 2 - 1, 0))
        drift[row["study_id"]] = max(drift[row["study_id"]], scatter)
    inaccurate = [t.id for results in contenders.values() for t in results.trials if t.status == "inaccurate"]
    figures = read_figures(connection, inaccurate)
    all_series: dict[str, _Series] = defaultdict(_Series)
    for row in rows.values():
        series = all_series[json.dumps([row[name] for name in LIKE], sort_keys=True)]
        row.update(series.add(_Night(contenders[row["id"]], drift[row["id"]], figures)))
    alarms = [vars(alarm) for series in all_series.values() for alarm in series.alarms.values()]
    for row in rows.values():
        row["trials"] = sum(row["counts"].values())
        row["alarms"] = [alarm for alarm in row["regressions"] if alarm in alarms]
    return list(rows.values())
