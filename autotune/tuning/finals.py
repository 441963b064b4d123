"""The finals of a measured study: re-time the top few in a fresh process, then soak the winner."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

from autotune.device.runner import DeviceRunner
from autotune.errors import AutotuneError
from autotune.space.gates import assess
from autotune.space.identity import identity
from autotune.store.study import Row, StudyStore, candidate_of, limits_of
from autotune.tuning.contest import Contest, Duel, Withdrawn, finalists, typical

SOAK_CALLS = 40_000  # hangs have been reported after 30,000
SOAK_SECONDS = 120.0
_NO_DUEL = dict.fromkeys(Duel.__dataclass_fields__)


class Finals:
    """`trials` gives the study's trials by id, as they stand."""

    def __init__(
        self,
        store: StudyStore,
        runner: DeviceRunner,
        trials: Callable[[], Mapping[int, Row]],
        say: Callable[[str], None],
    ) -> None:
        self._store, self._runner, self._trials, self._say = store, runner, trials, say
        self._study = store.header()
        self._rows: dict[int, dict[str, Any]] = {}

    @property
    def due(self) -> bool:
        return bool(self._study.finals_key != self._key())

    def run(self, seed: int, deadline: float, soak_calls: int | None) -> None:
        """Choose a winner, and the best drop-in if the winner is none."""
        self._say("Finals: re-timing the best configs and the baseline in a fresh process.")
        self._runner.rest()
        left = deadline - time.monotonic()
        self._soak_for = (soak_calls, math.inf) if soak_calls else (SOAK_CALLS, min(SOAK_SECONDS, left / 4))
        self._baseline = next(trial.id for trial in self._trials().values() if trial.is_baseline)
        winner = self._choose(
            False, Contest(self._sample, seed, deadline - left / 2 if left < math.inf else left)
        )
        if self._trials()[winner].drop_in:
            drop_in = winner
        else:
            drop_in = self._choose(True, Contest(self._sample, seed, deadline - self._soak_for[1]))
            self._rows[drop_in]["verdict"] = "drop_in"
        self._rows[winner]["verdict"] = "winner"
        self._store.record_finals(self._key(), list(self._rows.values()), winner, drop_in)

    def soak(self, trial_id: int, calls: int, seconds: float = math.inf) -> int:
        """Gate a config again and check `calls` traced calls. A failure revokes it."""
        trial, limits = self._trials()[trial_id], limits_of(self._study)
        self._say(f"Soaking trial {trial.number}.")
        outcome = self._runner.soak(candidate_of(trial), limits, calls, seconds)
        status, reason = assess(outcome, limits, "exact" if trial.bit_identical else "accurate")
        if status != "ok":
            self._revoke(
                trial, status if outcome.failure else "unstable", f"in the soak: {reason}", outcome.log
            )
        return outcome.calls

    def _choose(self, drop_in: bool, contest: Contest[int]) -> int:
        while True:
            try:
                chosen = self._contend(self._entrants(drop_in), contest)
                self._rows[chosen]["soaked_calls"] = self.soak(chosen, *self._soak_for)
                return chosen
            except Withdrawn:
                continue  # the next in line is promoted

    def _contend(self, entrants: list[int], contest: Contest[int]) -> int:
        champion, samples = contest.race(entrants)
        for entrant, times in samples.items():
            if times and entrant not in self._rows:
                self._note(entrant, "behind", samples=len(times), latency_us=typical(times))
        if champion is None:
            if entrants:
                raise Withdrawn
            times = [self._sample(self._baseline) for _ in range(5)]
            count, before = len(times), typical(times)
        else:
            duel = contest.duel(champion, self._baseline)
            self._note(champion, "slower" if duel.lost else "tied", **asdict(duel))
            count, before = duel.samples, duel.baseline_us
        self._note(
            self._baseline, "baseline", samples=count, latency_us=before, baseline_us=before, speedup=1.0
        )
        return champion if champion is not None and duel.won else self._baseline

    def _entrants(self, drop_in: bool) -> list[int]:
        passed = [
            trial for trial in self._trials().values() if trial.status == "ok" and not trial.is_baseline
        ]
        return finalists({trial.id: trial.score_us for trial in passed if trial.drop_in or not drop_in})

    def _key(self) -> str:
        return identity(sorted(self._entrants(False)), sorted(self._entrants(True)))

    def _sample(self, trial_id: int) -> float:
        trial = self._trials()[trial_id]
        outcome = self._runner.sample(candidate_of(trial))
        if outcome.failure:
            self._revoke(trial, outcome.failure, f"in the finals: {outcome.reason}", outcome.log)
        assert outcome.latency_us is not None
        return outcome.latency_us

    def _revoke(self, trial: Row, status: str, reason: str, log: str) -> None:
        if trial.is_baseline:
            raise AutotuneError(f"The baseline failed {reason}. Nothing can be compared with it.")
        self._say(f"Trial {trial.number} is revoked, as {status} {reason}.")
        self._store.overrule(trial.id, status, reason, log)
        self._note(trial.id, "revoked", samples=0)
        raise Withdrawn

    def _note(self, trial_id: int, verdict: str, **figures: Any) -> None:
        row = {"trial_id": trial_id, "verdict": verdict, "soaked_calls": 0, "card": self._runner.name}
        self._rows[trial_id] = {**_NO_DUEL, **row, **figures}
