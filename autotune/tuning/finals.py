"""The finals: re-time the top few in a fresh process, soak the winners, and leave a proof."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable
from dataclasses import asdict, replace

from autotune.device.runner import DeviceRunner
from autotune.errors import AutotuneError
from autotune.judge.records import SOAK_CALLS, SOAK_SECONDS, Demand, Finalist, Proof, Test, Trial
from autotune.judge.results import ProbeTiming
from autotune.judge.winners import entrants, winners
from autotune.space.gates import CHECKS, assess
from autotune.space.outcome import HAZARDS, Outcome
from autotune.store.finals import announce, record_probes, record_proof
from autotune.store.schema import now
from autotune.store.study import StudyStore
from autotune.tuning.baseline import BASELINE_TRIES
from autotune.tuning.options import Options
from autotune.tuning.plan import StudyPlan
from autotune.tuning.race_and_duel import Contest, Withdrawn, typical
from autotune.tuning.trials import Trials

REGATING_CALLS = 2  # on the simulator, for a winner that passed before a gate existed


class Finals:
    def __init__(
        self, store: StudyStore, plan: StudyPlan, trials: Trials, options: Options, say: Callable[[str], None]
    ) -> None:
        self._store, self._plan, self._trials, self._options, self._say = store, plan, trials, options, say
        self.soaked: dict[int, int] = {}  # calls by trial id
        self._finalists: dict[int, Finalist] = {}
        self._withdrawn: set[int] = set()

    def hold(self, runner: DeviceRunner, anchor: Callable[[], None], deadline: float) -> None:
        """Do what is due. `anchor` readies the runner, which stays closed if nothing is."""
        self._runner, soak = runner, self._options.soak
        while trial := self._next_to_soak():
            anchor()
            with contextlib.suppress(Withdrawn):  # then the next best has its turn
                self._soak(trial, soak or REGATING_CALLS, None)
        if self._plan.facts.measured:
            demand, proof = self._demand(deadline), self._store.proof()
            if not (proof and self._stands(proof) and proof.holds(demand)) or (
                soak and not self._trials.by_hand
            ):
                anchor()
                self._prove(demand, deadline)
        if self._plan.probes:
            anchor()
            self._probe()

    def _winners(self) -> list[Trial]:
        """As they stand, without the results of these finals."""
        found = winners(list(self._trials.refresh().values()), None, {})
        return list(filter(None, (found.best, found.drop_in)))

    def _next_to_soak(self) -> Trial | None:
        """The config given by hand, or the simulator's winners. A card's are soaked when they are proved."""
        leaders = [] if self._plan.facts.measured else self._winners()
        wanted = [trial for trial in leaders if not set(trial.checks) >= set(CHECKS)]
        if self._options.soak:
            wanted = [*([self._trials.by_hand] if self._trials.by_hand else leaders[:1]), *wanted]
        done = {*self.soaked, *self._withdrawn}
        passed = (trial for trial in wanted if trial.status in ("ok", "not_identical"))
        return next((trial for trial in passed if trial.id not in done), None)

    def _demand(self, deadline: float) -> Demand:
        study, soak = self._store.study, self._options.soak
        seconds = max(1.0, min(SOAK_SECONDS, (deadline - time.monotonic()) / 4))
        return Demand(
            code=study.code,
            **asdict(study.rules),
            inputs=sorted(study.setup["inputs"]),
            checks=CHECKS,
            entrants=sorted({*self._entrants(False), *self._entrants(True)}),
            soak_calls=soak or SOAK_CALLS,
            soak_seconds=None if soak else seconds,
        )

    def _stands(self, proof: Proof) -> bool:
        trials = self._trials.refresh()
        drop_in = proof.drop_in_id is None or (
            trials[proof.drop_in_id].may_win and trials[proof.drop_in_id].drop_in
        )
        became_drop_in = trials[proof.winner_id].drop_in and proof.winner_id != proof.drop_in_id
        return trials[proof.winner_id].may_win and drop_in and not became_drop_in

    def _prove(self, demand: Demand, deadline: float) -> None:
        """Choose a winner, and the best drop-in if the winner is none."""
        self._say(
            f"Finals of {self._plan.facts.space}: re-timing the best and the baseline in a fresh process."
        )
        self._runner.rest()
        seed, left = self._options.seed, deadline - time.monotonic()
        halfway = deadline - left / 2 if left < math.inf else left
        winner = drop_in = self._choose(False, Contest(self._sample, seed, halfway), demand)
        if winner is None:
            return
        if not winner.drop_in:
            drop_in = self._choose(
                True, Contest(self._sample, seed, deadline - (demand.soak_seconds or 0)), demand
            )
        for trial, verdict in ((drop_in, "drop_in"), (winner, "winner")):
            if trial:
                finalist = self._finalists[trial.id]
                self._finalists[trial.id] = replace(
                    finalist, verdict=verdict, soaked_calls=self.soaked[trial.id]
                )
        proof = Proof(
            **{**vars(demand), "entrants": self._demand(deadline).entrants},
            winner_id=winner.id,
            drop_in_id=drop_in.id if drop_in else None,
            soaked_calls=min(self.soaked[trial.id] for trial in (winner, drop_in) if trial),
            proved_at=now(),
        )
        record_proof(self._store, proof, list(self._finalists.values()), self._runner.board)

    def _choose(self, drop_in: bool, contest: Contest[int], demand: Demand) -> Trial | None:
        while True:
            with contextlib.suppress(Withdrawn):  # the next in line is promoted
                if chosen := self._contend(self._entrants(drop_in), contest):
                    self._soak(chosen, demand.soak_calls, demand.soak_seconds)
                return chosen

    def _contend(self, rivals: list[int], contest: Contest[int]) -> Trial | None:
        baseline = self._trials.baseline
        assert baseline is not None
        champion, samples = contest.race(rivals)
        for entrant, times in samples.items():
            if times and entrant not in self._finalists:
                self._note(entrant, "behind", samples=len(times), latency_us=typical(times))
        if champion is None and rivals:
            raise Withdrawn
        if champion is None:
            times = [self._sample(baseline.id) for _ in range(5)]
            count, before = len(times), typical(times)
        else:
            duel = contest.duel(champion, baseline.id)
            self._note(champion, "slower" if duel.lost else "tied", **asdict(duel))
            count, before = duel.samples, duel.baseline_us
        self._note(baseline.id, "baseline", samples=count, latency_us=before, baseline_us=before, speedup=1.0)
        if champion is not None and (duel.won or not baseline.may_win):  # a repair need not be faster
            return self._trials.by_id[champion]
        return baseline if baseline.may_win else None

    def _entrants(self, drop_in: bool) -> list[int]:
        standing = [trial for trial in self._trials.refresh().values() if trial.id not in self._withdrawn]
        return entrants(standing, self._plan.past_winners, drop_in)

    def _sample(self, trial_id: int) -> float:
        trial = self._trials.by_id[trial_id]
        outcome = self._attempt(trial, "timing", lambda: self._runner.sample(trial.candidate))
        assert outcome.latency_us is not None
        return outcome.latency_us

    def _soak(self, trial: Trial, calls: int, seconds: float | None) -> None:
        """Gate a config again, and check that many traced calls."""
        limits = self._store.study.limits

        def run() -> Outcome:
            outcome = self._runner.soak(trial.candidate, limits, calls, seconds or math.inf)
            status, reason = assess(outcome, limits, "exact")
            if status == "ok" or (status == "not_identical" and not trial.bit_identical):
                return outcome
            return replace(outcome, failure=outcome.failure or "unstable", reason=reason, calls=calls)

        self._say(f"Soaking trial {trial.number}.")
        outcome = self._attempt(trial, "soak", run)
        self._store.record(trial.id, "soak", outcome)
        self.soaked[trial.id] = outcome.calls

    def _attempt(self, trial: Trial, test: Test, run: Callable[[], Outcome]) -> Outcome:
        """An outcome that is no failure. A config that fails is withdrawn; a baseline gets more tries."""
        announce(self._store, trial.id)
        for _ in range(BASELINE_TRIES):
            outcome = run()
            if not outcome.failure:
                return outcome
            reason = f"in the {'soak' if test == 'soak' else 'finals'}: {outcome.reason}"
            self._store.record(trial.id, test, replace(outcome, reason=reason))
            if not trial.is_baseline:
                self._say(f"Trial {trial.number} is revoked, as {outcome.failure} {reason}.")
                self._withdrawn.add(trial.id)
                self._note(trial.id, "revoked")
                raise Withdrawn
            if outcome.failure not in HAZARDS:
                break
            self._say(f"The baseline stalled {reason}. Trying it again.")
        raise AutotuneError(f"The baseline failed {reason}. Nothing can be compared with it.")

    def _note(self, trial_id: int, verdict: str, samples: int = 0, **times: float) -> None:
        self._finalists[trial_id] = Finalist(
            trial_id=trial_id,
            verdict=verdict,
            samples=samples,
            soaked_calls=0,
            card=self._runner.name,
            **times,
        )

    def _probe(self) -> None:
        """Time the space's probes with the baseline's and the winner's config. They condemn nothing."""
        announce(self._store, None)
        results, timings = self._store.results(), []
        probed = {
            trial.id: trial
            for trial in (results.baseline, results.winners.best, self._trials.by_hand)
            if trial
        }
        for name in self._plan.probes:
            for trial in probed.values():
                outcome = self._runner.probe(name, trial.candidate)
                if outcome.failure or outcome.complete:  # else it does not apply to this config
                    latency = outcome.latency_us if self._plan.facts.measured else None
                    timings.append(ProbeTiming(trial.id, name, latency, outcome.reason or None))
        record_probes(self._store, timings)
