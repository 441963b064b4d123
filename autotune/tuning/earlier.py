"""What a study takes from others: their winners, which it tries first, and their times as hints."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import TypeGuard

import numpy as np
import sqlalchemy as sa

from autotune.judge.records import Study, StudyFacts
from autotune.judge.today import PastWinner, Today
from autotune.space.gates import ACCURATE, BLAMELESS
from autotune.space.pool import ABSENT, Candidate, Pool
from autotune.store.database import Database
from autotune.store.reading import read_studies, read_trials
from autotune.store.schema import studies, trials
from autotune.store.study import StudyStore
from autotune.tuning.options import Options
from autotune.tuning.planning import StudyPlan
from autotune.words import count_of

MAX_PAST_WINNERS = 6

MAX_RELATED = 6  # studies, of which the nearest are taken
SHARED_NAMES = 0.75  # of a variant's parameters in two studies, if they are related
MAX_TRIALS = 500  # of one study
APPROXIMATED = 20  # of its best, and as many of the rest, are carried over even where the pool lacks them
OTHER_SPACE, OTHER_ARCH, OTHER_GRID = 0.5, 2.0, 0.5  # what each adds to the distance between two studies
_TIMED = trials.c.status.in_(ACCURATE) & trials.c.score_us.is_not(None)
_FAILED = trials.c.status.not_in([*ACCURATE, *BLAMELESS])


def with_past_winners(
    plan: StudyPlan, database: Database, in_table: Sequence[PastWinner], options: Options
) -> StudyPlan:
    """A run that was narrowed tries only those past winners that lie within its limits."""
    today = plan.today
    assert today is not None
    known = [past for past in in_table if past.grid in (None, plan.facts.grid)]
    known += database.read(lambda connection: list(_stored_winners(connection, plan.facts)))
    allowed = [past.candidate for past in known if not today.refusal(past.candidate, past.unlisted)]
    candidates = [candidate for candidate in dict.fromkeys(allowed) if candidate != plan.baseline]
    del candidates[MAX_PAST_WINNERS:]
    if not (today.task.chosen or options.variants):
        plan = _also_searching(plan, today, candidates, options)
    rows = [row for candidate in candidates if (row := plan.listed_row(candidate)) is not None]
    return replace(plan, first=[*rows, *plan.first], past_winners={candidate.key for candidate in candidates})


def _stored_winners(connection: sa.Connection, facts: StudyFacts) -> Iterator[PastWinner]:
    """Of this problem on this kind of device, the latest first."""
    shared = ("call" if facts.call else "entry", "device", "arch", "grid")
    alike = [studies.c[name] == getattr(facts, name) for name in shared]
    for study in reversed(read_studies(connection, *alike)):
        if facts.call or study.problem == facts.problem:
            for trial in read_trials(connection, trials.c.id.in_([study.winner_id, study.drop_in_id])):
                if not trial.is_baseline:
                    yield PastWinner(trial.candidate, trial.unlisted)


def _also_searching(plan: StudyPlan, today: Today, more: Sequence[Candidate], options: Options) -> StudyPlan:
    """The plan with these configs among those to search, as when a sample of the space left them out."""
    runnable = [candidate for candidate in more if candidate.variant in plan.pool.values[0]]
    if all(plan.listed_row(candidate) is not None for candidate in runnable):
        return plan
    listed = Pool(plan.pool.names, plan.pool.values, plan.pool.codes[: plan.listed]).including(runnable)
    pool = listed.including([today.baseline])
    drop_in, numerics = (
        today.task.drop_in(pool, today.baseline, options.for_budget),
        today.task.numerics(pool),
    )
    return replace(plan, pool=pool, listed=len(listed), drop_in=drop_in, numerics=numerics)


class WarmStart:
    """The times of related studies, by row of this study's pool. They grow as the night goes on."""

    def __init__(self, pool: Pool, store: StudyStore, say: Callable[[str], None]) -> None:
        self._pool, self._store, self._say = pool, store, say
        self._counts: dict[int, int] = {}  # of the timed trials that `hints` come from, by study
        self.hints: list[dict[int, float]] = []

    def refresh(self) -> bool:
        """Whether there is news."""
        read = self._store.database.read
        related = read(self._related)
        counts = {study.id: count for study, count in related}
        if counts == self._counts:
            return False
        self.hints = read(lambda connection: [self._hints_of(connection, study) for study, _ in related])
        if related and not self._counts:
            others = f" and {count_of(len(related) - 1, 'other')}" if len(related) > 1 else ""
            hints = count_of(sum(map(len, self.hints)), "hint")
            self._say(f"Warm start: {hints} from {related[0][0].name}{others}.")
        self._counts = counts
        return True

    def _related(self, connection: sa.Connection) -> list[tuple[Study, int]]:
        """The nearest studies that timed a variant of this pool, each with its count of such trials.

        They are known by their parameters, since a name changes with a call's size or a sweep's file.
        Estimated studies are left out, since they add nothing to the estimate.
        """
        own = self._store.study
        timed = sa.select(studies.c.id).where(studies.c.id != own.id, studies.c.latency_source != "estimated")
        by_variant = (
            sa.select(sa.func.max(trials.c.id).label("last"), sa.func.count().label("timed"))
            .where(
                trials.c.study_id.in_(timed), trials.c.variant.in_(self._names), ~trials.c.is_baseline, _TIMED
            )
            .group_by(trials.c.study_id, trials.c.variant)
            .subquery()
        )
        query = sa.select(trials.c.study_id, trials.c.variant, trials.c.config, by_variant.c.timed)
        counts: Counter[int] = Counter()
        same_space = set(connection.scalars(timed.where(studies.c.space == own.space)))
        for study_id, variant, config, count in connection.execute(
            query.where(trials.c.id == by_variant.c.last)
        ):
            names = self._names[variant]
            shared = len(names & config.keys()) > SHARED_NAMES * len(names | config.keys())
            if shared or study_id in same_space:
                counts[study_id] += count
        found = read_studies(connection, studies.c.id.in_(counts))
        found.sort(key=lambda study: (_distance(study, own), -study.id))
        return [(study, counts[study.id]) for study in found[:MAX_RELATED]]

    @cached_property
    def _names(self) -> dict[str, set[str]]:
        """Each variant's parameters."""
        pool, names = self._pool, {}
        for variant in pool.values[0]:
            used = (pool.codes[pool.where(variant=variant), 1:] != ABSENT).any(0)
            names[str(variant)] = set(compress(pool.names[1:], used))
        return names

    def _hints_of(self, connection: sa.Connection, study: Study) -> dict[int, float]:
        """A failure says nothing of any config but its own."""
        score = sa.case((_TIMED, trials.c.score_us))
        query = sa.select(trials.c.variant, trials.c.config, score)
        query = query.where(
            trials.c.study_id == study.id, trials.c.variant.in_(self._names), _TIMED | _FAILED
        )
        results = connection.execute(query.order_by(score.nulls_last(), trials.c.id).limit(MAX_TRIALS)).all()
        hints: dict[int, float] = {}
        for rank, (variant, config, latency) in enumerate(results):
            candidate = Candidate(variant, config)
            row = self._pool.find(candidate)
            if (
                row is None
                and latency
                and (rank < APPROXIMATED or rank % (len(results) // APPROXIMATED) == 0)
            ):
                row = _closest(self._pool, candidate)
            if row is not None:
                hints.setdefault(row, latency or math.inf)
        return hints


def _distance(study: Study, facts: StudyFacts) -> float:
    """A call without named fields has its sizes in its patterns."""
    distance = _apart(dict(facts.problem), dict(study.problem))
    if facts.patterns and study.patterns and "function" in facts.problem:
        distance += _apart(facts.patterns[0], study.patterns[0])
    distance += OTHER_SPACE * (study.space != facts.space)
    return distance + OTHER_ARCH * (study.arch != facts.arch) + OTHER_GRID * (study.grid != facts.grid)


def _apart(one: object, other: object) -> float:
    """Sizes are apart by their ratio, containers by their items, and other values by 1 if they differ."""
    if isinstance(one, dict) and isinstance(other, dict):
        return sum(_apart(one.get(name), other.get(name)) for name in one | other)
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        return sum(map(_apart, one, other))
    sizes = [value for value in (one, other) if _is_size(value)]
    if len(sizes) == 2:
        return abs(math.log(sizes[0] / sizes[1]))
    return 0.0 if one == other else 1.0


def _is_size(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool) and value > 0


def _closest(pool: Pool, candidate: Candidate) -> int | None:
    """The row of the same variant whose values are nearest to the config's."""
    rows = pool.where(variant=candidate.variant).nonzero()[0]
    distance = np.zeros(len(rows))
    for column, name in enumerate(pool.names):
        if name in candidate.params:
            by_code = [_apart(value, candidate.params[name]) for value in pool.values[column]]
            distance += np.array([*by_code, 1.0])[pool.codes[rows, column]]
    return int(rows[distance.argmin()]) if len(rows) else None
