"""Follows each call's baseline and winners through its studies, and finds where one got slower or broke."""

import json
import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import sqlalchemy as sa

from autotune.judge.records import Rules, Trial, grouped, picked, record_from
from autotune.judge.results import StudyResults
from autotune.judge.today import code_edit
from autotune.space.gates import ACCURATE, Figures
from autotune.space.pool import Candidate
from autotune.store import reading
from autotune.store.schema import trials
from autotune.store.snapshot import Record, records
from autotune.store.whole_model import latest_reports

LEAST_CHANGE = 0.03  # nights differ by more than the samples within one night show
SIGMAS = 3
LEADERS = 16  # the runners-up of a study that has had no finals

_BEST = "SELECT s.id, b.* FROM best b JOIN autotune_studies s ON s.name = b.study ORDER BY s.id"
_COUNTS = "SELECT study_id, status, COUNT(*) FROM autotune_trials GROUP BY study_id, status"
_DRIFT = "SELECT study_id, AVG(latency_us), AVG(latency_us * latency_us) FROM autotune_drift GROUP BY 1, card"


@dataclass(frozen=True, kw_only=True)
class TimedStudy(StudyResults):
    """A study's results, with what it takes to hold them against another's."""

    scatter: float  # of its baseline's time over the night, relative to that time
    figures: Mapping[int, Sequence[Figures]]  # of its inaccurate trials, by id
    in_table: Collection[int]  # the numbers of its trials that a table holds

    @property
    def concluded(self) -> bool:
        """Whether it has had its last word on a winner."""
        return self.proof is not None if self.study.measured else self.study.state == "finished"

    @property
    def noise(self) -> float:
        """The relative scatter of one timing: the winner's own, or the baseline's over the night."""
        best = self.winners.best
        spread = (best.spread_us or 0) / best.latency_us if best and best.latency_us else 0
        return max(self.scatter, spread)

    def times(self, trial: Trial) -> tuple[float | None, float | None]:
        """A trial's time, and the baseline's on the same card at about the same time."""
        if (final := self.finals.get(trial.id)) and final.latency_us:
            return final.latency_us, self.timing(trial).baseline_us
        own = trial.latency_us if trial.is_baseline else trial.score_us
        return own, self.baseline.score_us if self.baseline else None


@dataclass(frozen=True)
class Comparison:
    """One config, which passed `before` and has been tried `after`."""

    before: TimedStudy
    old: Trial
    after: TimedStudy
    new: Trial

    @property
    def same_baseline(self) -> bool:
        return self.before.study.baseline_key == self.after.study.baseline_key

    @property
    def other_board(self) -> bool:
        """Only the finals record a board. Without one, the cards' names have to tell."""
        before, after = self.before.study.board, self.after.study.board
        if before and after:
            return before != after
        return before != after and self.old.card != self.new.card

    @property
    def ratio(self) -> float | None:
        """Of the new time to the old, if they can be compared."""
        (old, old_baseline), (new, new_baseline) = self.before.times(self.old), self.after.times(self.new)
        if not (old and new) or self.new.status not in ACCURATE:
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
        same_inputs = before.inputs == after.inputs
        if status == "not_identical":
            return bool(self.old.bit_identical) and self.same_baseline and same_inputs
        if status == "inaccurate":
            figures = self.after.figures[self.new.id]
            by_stricter_limits = after.limits.breach(figures) and not before.limits.breach(figures)
            return same_inputs and not by_stricter_limits
        if status == "l1_overflow":
            return after.reserve_l1 <= before.reserve_l1
        return self.new.failed and not self.new.ruled_out

    @property
    def limit(self) -> float:
        """The relative change that noise explains."""
        return max(LEAST_CHANGE, SIGMAS * math.hypot(self.before.noise, self.after.noise))

    def is_answered_by(self, latest: TimedStudy) -> bool:
        """Whether a failure was tried again, or the old time is back, by this config or by its successor."""
        again, best = latest.find(self.new.candidate), latest.winners.best if latest.concluded else None
        if self.broke and again and (again.status == "ok" or again.failed):
            return True
        successors = [latest.baseline] if self.new.is_baseline else [again, best]
        comparisons = (replace(self, after=latest, new=trial) for trial in successors if trial)
        return any(item.ratio and item.ratio - 1 <= item.limit for item in comparisons)

    def regression(self, what: str) -> Record | None:
        """`after_us` is None if the config fails now. On another board it is scaled by the two baselines."""
        before, after, ratio, limit = self.before.study, self.after.study, self.ratio, self.limit
        if self.broke:
            ratio, note = None, f"now {self.new.status}"
        elif ratio and ratio - 1 > limit:
            note = "the same config"
            if self.other_board:
                note += ", by its ratio to the baseline on another board"
        else:
            return None
        if code_edit(before, self.new.variant, after.code):
            note += ", with edited code"
        old, _ = self.before.times(self.old)
        return {
            **picked(after, "space arch grid latency_source"),
            "what": what,
            "before_us": old,
            "after_us": old * ratio if old and ratio else None,
            "slower_pct": 100 * (ratio - 1) if ratio else None,
            "noise_pct": 100 * limit if ratio else None,
            "before_ttnn": before.ttnn_version,
            "after_ttnn": after.ttnn_version,
            "before_study": before.name,
            "study": after.name,
            "note": note,
        }


@dataclass
class _Series:
    """Studies that are alike.

    A winner is `watched` until a study that asks as much has tried it and chosen another, and for as long as
    a table holds it.
    """

    studies: list[TimedStudy] = field(default_factory=list)
    watched: dict[Candidate, Rules] = field(default_factory=dict)  # with the rules that it won under
    in_table: list[Candidate] = field(default_factory=list)
    alarms: list[tuple[Record, Comparison]] = field(default_factory=list)  # that no study has answered

    def add(self, latest: TimedStudy) -> Record:
        """How a study compares with those before it. A `partial` search cannot be held against them."""
        compared, regressions = {}, []
        self.alarms = [(alarm, why) for alarm, why in self.alarms if not why.is_answered_by(latest)]
        for candidate, role in self._roles(latest).items():
            if comparison := self._compare(latest, candidate):
                compared[candidate] = comparison
                if regression := comparison.regression(role):
                    self.alarms.append((regression, comparison))
                    regressions.append(regression)
        untried = [candidate for candidate in self.watched if candidate not in compared]
        yardstick = next((compared[candidate] for candidate in self.watched if candidate in compared), None)
        if latest.concluded and latest.winners.best:
            for candidate, then in list(self.watched.items()):
                if candidate in compared and not latest.study.looser_than(then):
                    del self.watched[candidate]
            for trial in latest.winners.trials:
                self.watched.setdefault(trial.candidate, latest.study)
        self.in_table += [trial.candidate for trial in latest.trials if trial.number in latest.in_table]
        self.studies.append(latest)
        return {
            "series": self.studies[0].study.id,
            "noise": latest.noise,
            "regressions": regressions,
            "change": yardstick.ratio - 1 if yardstick and yardstick.ratio else None,  # of an earlier winner
            "partial": not latest.concluded or bool(untried and not yardstick),
        }

    def _roles(self, results: StudyResults) -> dict[Candidate, str]:
        """The configs that matter in a study, and what each is called."""
        roles: dict[Candidate, str] = {}
        for trial, role in ((results.baseline, "baseline"), (results.winners.best, "best")):
            if trial:
                roles.setdefault(trial.candidate, role)
        for candidate in (*self.watched, *self.in_table):
            roles.setdefault(candidate, "earlier winner")
        return roles

    def _compare(self, latest: TimedStudy, candidate: Candidate) -> Comparison | None:
        """With the last study in which the config passed."""
        new = latest.find(candidate)
        if new and (new.status == "ok" or new.failed):
            for before in reversed(self.studies):
                if (old := before.find(candidate)) and old.status == "ok":
                    return Comparison(before, old, latest, new)
        return None


def read_history(connection: sa.Connection, contenders: Mapping[int, StudyResults]) -> list[Record]:
    """The `best` view, oldest first, with what `_Series.add` finds, and each study's `counts` by status.

    Studies of one series share their call or problem, their chip and their kind of time. A study's `alarms`
    are those of its regressions that no later study has answered.
    """
    rows, drift, in_tables = records(connection, _BEST), _read_drift(connection), _read_in_tables(connection)
    trials = [trial for results in contenders.values() for trial in results.trials]
    figures = reading.read_figures(connection, [trial.id for trial in trials if trial.status == "inaccurate"])
    counts: dict[int, dict[str, int]] = defaultdict(dict)
    for study_id, status, count in connection.execute(sa.text(_COUNTS)):
        counts[study_id][status] = count
    all_series: dict[str, _Series] = defaultdict(_Series)
    for row in rows:
        results = contenders[row["id"]]
        study = results.study
        alike = [study.call or (study.space, study.problem), study.arch, study.grid, study.latency_source]
        more = {"scatter": drift[study.id], "figures": figures, "in_table": in_tables[study.name]}
        timed = record_from(TimedStudy, vars(results) | more)
        row.update(all_series[json.dumps(alike, sort_keys=True)].add(timed))
        row.update(counts=counts[study.id], trials=sum(counts[study.id].values()))
    alarms = [alarm for series in all_series.values() for alarm, _ in series.alarms]
    for row in rows:
        row["alarms"] = [regression for regression in row["regressions"] if regression in alarms]
    return rows


def _read_in_tables(connection: sa.Connection) -> dict[str, set[int]]:
    """The numbers of the trials that tables hold, by study."""
    numbers = defaultdict(set)
    for row in (row for report in latest_reports(connection) for row in report.entries or ()):
        numbers[row["study"]].add(row["trial"])
    return numbers


def _read_drift(connection: sa.Connection) -> dict[int, float]:
    """The relative scatter of each study's baseline, on the card where it is largest."""
    drift: dict[int, float] = defaultdict(float)
    for study_id, mean, mean_square in connection.execute(sa.text(_DRIFT)):
        drift[study_id] = max(drift[study_id], math.sqrt(max(mean_square / mean**2 - 1, 0)))
    return drift


def read_contenders(connection: sa.Connection, *where: reading.Condition) -> dict[int, StudyResults]:
    """By study id, the one that ran last at the end, and without drift or probes."""
    found = {study.id: study for study in reading.read_studies(connection, *where)}
    proofs, finals = reading.read_proofs(connection, *found), reading.read_finals(connection, *found)
    own, in_tables = defaultdict(list), _read_in_tables(connection)
    for kin in grouped(found.values(), lambda study: study.entry).values():
        # Each study also gets its own trials of the configs that lead in the others.
        leaders: list[int | None] = []
        for study in kin:
            if proof := proofs.get(study.id):
                leaders += proof.winner_id, proof.drop_in_id
            else:
                leaders += reading.read_leaders(connection, study.id, LEADERS)
        held = [(study.id, number) for study in kin for number in in_tables[study.name]]
        matter = trials.c.id.in_(set(leaders)) | sa.tuple_(trials.c.study_id, trials.c.number).in_(held)
        keys = {*connection.scalars(sa.select(trials.c.key).where(matter)), *(s.baseline_key for s in kin)}
        of_the_kin = trials.c.study_id.in_([study.id for study in kin])
        for trial in reading.read_trials(connection, of_the_kin, trials.c.key.in_(keys)):
            own[trial.study_id].append(trial)
    return {id_: StudyResults(study, own[id_], proofs.get(id_), finals[id_]) for id_, study in found.items()}
