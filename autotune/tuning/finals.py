"""The finals: re-time the top few in a fresh process, soak the winners, and leave a proof."""

import contextlib
import itertools
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from statistics import geometric_mean
from typing import Any

from autotune.device.job import LiveRunner
from autotune.device.runner import DeviceRunner
from autotune.errors import AutotuneError
from autotune.judge.records import SOAK_CALLS, SOAK_SECONDS, Demand, Finalist, Proof, Rules, Test, Trial
from autotune.judge.results import ProbeTiming, entrants, proof_stands, winners
from autotune.judge.verdicts import judge_soak
from autotune.space.gates import ACCURATE, CHECKS, HAZARDS, Outcome
from autotune.store.schema import now
from autotune.tuning.race_and_duel import Contest, Withdrawn
from autotune.tuning.trials import BASELINE_TRIES, RunnerState, Trials

REGATING_CALLS = {"card": 64, "sim": 2}  # as many as a trial checks
LONE_BASELINE_SAMPLES = 5  # where nothing challenges it


class Finals:
    """If their card is lost, the finals are held again on the next, and keep what they have found."""

    def __init__(self, trials: Trials) -> None:
        self._plan, self._store, self._options = trials.plan, trials.store, trials.options
        self._trials, self._say = trials, trials.progress.say
        self.soaked: dict[int, int] = {}  # calls, by trial id
        self._finalists: dict[int, Finalist] = {}
        self._withdrawn: set[int] = set()

    def hold(self, state: RunnerState, deadline: float) -> None:
        """Hold them on this runner, once no other command is holding this study's."""
        if self._trials.baseline_due:
            self._trials.anchor(state)
        if self._options.for_budget or not isinstance(state.runner, LiveRunner):
            return
        self._runner = state.runner
        while not self._store.take_finals():
            self._trials.pause()
        try:
            self._do_what_is_due(state, deadline)
        finally:
            self._store.release_finals()

    def _do_what_is_due(self, state: RunnerState, deadline: float) -> None:
        """The device stays closed if nothing is."""
        while self._options.soak and (trial := self._next_to_soak()):
            self._trials.anchor(state)
            with contextlib.suppress(Withdrawn):  # Then the next best has its turn.
                self._soak(trial, self._options.soak, None)
        measured, proof = self._plan.facts.measured, self._store.proof()
        asked = self._options.soak and not self._trials.by_hand  # for a soak of the winner, now
        proved = proof and proof_stands(proof, self._trials.refresh()) and proof.holds(self._demand(deadline))
        due = measured and (asked or not proved)
        while not due and (trial := self._next_to_gate()):
            self._trials.anchor(state)
            self._say(f"Gating trial {trial.number} again.")
            try:
                self._gate(trial, REGATING_CALLS[self._plan.facts.device], None)
            except Withdrawn:
                due = measured
        if due:
            self._trials.anchor(state)
            self._prove(self._demand(deadline), deadline)
        probes = self._plan.today and self._plan.today.task.space.probes
        if probes and isinstance(state.runner, DeviceRunner):
            self._trials.anchor(state)
            self._time_probes(state.runner, probes)

    def _next_to_soak(self) -> Trial | None:
        """The config given by hand, or the simulator's winner. A card's is soaked when it is proved."""
        trial = self._trials.by_hand
        if trial is None and not self._plan.facts.measured:
            trial = winners(list(self._trials.refresh().values()), None).best
        done = {*self.soaked, *self._withdrawn}
        return trial if trial and trial.status in ACCURATE and trial.id not in done else None

    def _next_to_gate(self) -> Trial | None:
        """A winner that stands from an earlier run. The fingerprint cannot see all that may have changed."""
        standing = winners(list(self._trials.refresh().values()), self._store.proof()).trials
        done = {*self._trials.ran, *self._withdrawn}
        return next((trial for trial in standing if trial.id not in done), None)

    def _demand(self, deadline: float) -> Demand:
        study, soak = self._store.study, self._options.soak
        seconds = max(1.0, min(SOAK_SECONDS, (deadline - time.monotonic()) / 4))
        return Demand(
            code=study.code,
            **asdict(Rules.of(study)),
            inputs=sorted(study.setup["inputs"]),
            checks=CHECKS,
            entrants=self._all_entrants(),
            soak_calls=soak or SOAK_CALLS,
            soak_seconds=None if soak else seconds,
        )

    def _prove(self, demand: Demand, deadline: float) -> None:
        """Choose a winner, and the best drop-in if the winner is none."""
        space = self._plan.facts.space
        self._say(f"Finals of {space}: re-timing the best and the baseline in a fresh process.")
        self._runner.rest()
        halfway = (time.monotonic() + deadline) / 2
        winner = drop_in = self._choose(demand, halfway, drop_in=False)
        if winner is None:
            return
        if not winner.drop_in:
            drop_in = self._choose(demand, deadline - (demand.soak_seconds or 0), drop_in=True)
        for verdict, trial in (("drop_in", drop_in), ("winner", winner)):
            if trial:
                finalist, calls = self._finalists[trial.id], self.soaked[trial.id]
                self._finalists[trial.id] = replace(finalist, verdict=verdict, soaked_calls=calls)
        # Those that failed meanwhile have made room for others.
        met = replace(demand, entrants=self._all_entrants())
        proof = Proof(
            **vars(met),
            winner_id=winner.id,
            drop_in_id=drop_in.id if drop_in else None,
            soaked_calls=min(self.soaked[trial.id] for trial in (winner, drop_in) if trial),
            proved_at=now(),
        )
        self._store.record_proof(proof, list(self._finalists.values()), self._runner.board)

    def _choose(self, demand: Demand, deadline: float, drop_in: bool) -> Trial | None:
        """The soaked winner among all configs, or among the drop-ins. One that fails makes way."""
        contest = Contest(self._sample, self._options.seed, deadline, self._plan.rounds)
        while True:
            with contextlib.suppress(Withdrawn):
                if chosen := self._contend(self._entrants(drop_in), contest):
                    self._soak(chosen, demand.soak_calls, demand.soak_seconds)
                return chosen

    def _contend(self, rivals: list[int], contest: Contest[int]) -> Trial | None:
        """The champion of the rivals if it beats the baseline, and else the baseline if that may win."""
        baseline = self._trials.baseline
        assert baseline is not None
        unbeaten = baseline if baseline.may_win else None
        if not rivals:
            times = [self._sample(baseline.id) for _ in range(LONE_BASELINE_SAMPLES)]
            self._note_baseline(baseline, len(times), geometric_mean(times))
            return unbeaten
        champion, samples = contest.race(rivals)
        for entrant, times in samples.items():
            if times and entrant not in self._finalists:
                self._note(entrant, "behind", samples=len(times), latency_us=geometric_mean(times))
        if champion is None:
            raise Withdrawn
        duel = contest.duel(champion, baseline.id)
        self._note(champion, "slower" if duel.lost else "tied", **asdict(duel))
        self._note_baseline(baseline, duel.samples, duel.baseline_us)
        # A repair need not be faster.
        return self._trials.by_id[champion] if duel.won or not unbeaten else unbeaten

    def _entrants(self, drop_in: bool) -> list[int]:
        standing = [trial for trial in self._trials.refresh().values() if trial.id not in self._withdrawn]
        return entrants(standing, self._plan.past_winners, drop_in)

    def _all_entrants(self) -> list[int]:
        return sorted({*self._entrants(drop_in=False), *self._entrants(drop_in=True)})

    def _sample(self, trial_id: int) -> float:
        trial = self._trials.by_id[trial_id]
        outcome = self._attempt(trial, "timing", lambda: self._runner.sample(trial.candidate))
        assert outcome.latency_us is not None
        return outcome.latency_us

    def _soak(self, trial: Trial, calls: int, seconds: float | None) -> None:
        self._say(f"Soaking trial {trial.number}.")
        self.soaked[trial.id] = self._gate(trial, calls, seconds)

    def _gate(self, trial: Trial, calls: int, seconds: float | None) -> int:
        """Gate a config again, with that many traced calls. Returns how many were checked."""
        study = self._store.study
        passed = study.gate if trial.status == "ok" and not study.repairing else None

        def run() -> Outcome:
            outcome = self._runner.soak(trial.candidate, study.limits, calls, seconds or math.inf)
            return judge_soak(outcome, study.limits, calls, "exact" if trial.bit_identical else passed)

        outcome = self._attempt(trial, "soak", run)
        self._store.record(trial.id, "soak", outcome)
        self._trials.ran.add(trial.id)
        return outcome.calls

    def _attempt(self, trial: Trial, test: Test, run: Callable[[], Outcome]) -> Outcome:
        """An outcome that is no failure. A config that fails is withdrawn; a baseline gets more tries."""
        self._store.announce(trial.id)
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

    def _time_probes(self, runner: DeviceRunner, probes: Iterable[str]) -> None:
        """With the baseline's config, the winner's, and the one that the user set. They condemn none."""
        self._store.announce(None)  # No trial is to blame if the host goes down now.
        results, timings = self._store.results(), []
        shown = (results.baseline, results.winners.best, self._trials.by_hand)
        probed = {trial.id: trial for trial in shown if trial}
        for name, trial in itertools.product(probes, probed.values()):
            outcome = runner.probe(name, trial.candidate)
            if outcome.failure or outcome.complete:  # Otherwise the probe does not apply to this config.
                latency = outcome.latency_us if self._plan.facts.measured else None
                timings.append(ProbeTiming(trial.id, name, latency, outcome.reason or None))
        self._store.record_probes(timings)

    def _note(self, trial_id: int, verdict: str, **figures: Any) -> None:
        card = self._runner.name
        self._finalists[trial_id] = Finalist(trial_id=trial_id, verdict=verdict, card=card, **figures)

    def _note_baseline(self, baseline: Trial, samples: int, us: float) -> None:
        self._note(baseline.id, "baseline", samples=samples, speedup=1.0, latency_us=us, baseline_us=us)
