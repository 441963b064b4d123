"""Which of a study's trials wins, and who enters its finals."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from autotune.judge.records import Finalist, Proof, Trial

MAX_FINALISTS = 16
MIN_FINALISTS = 3
FINALIST_MARGIN = 1.12  # times the fastest: about three times the noise of a difference
RUNNER_UP_MARGIN = 1.03  # a runner-up never met the baseline in a duel, so it must be clearly ahead


@dataclass(frozen=True)
class Winners:
    best: Trial | None
    drop_in: Trial | None

    @property
    def trials(self) -> list[Trial]:
        """The winners that there are. One trial may stand here twice."""
        return [trial for trial in (self.best, self.drop_in) if trial]


def winners(trials: Sequence[Trial], proof: Proof | None, finalists: Mapping[int, Finalist]) -> Winners:
    """The proof's winners while they may win, and then their runners-up. Without a proof, the fastest."""
    passed = [trial for trial in trials if trial.may_win]
    drop_ins = [trial for trial in passed if trial.drop_in]
    if proof is None:
        return Winners(fastest(passed), fastest(drop_ins))
    return Winners(
        _proven_or_runner_up(passed, proof.winner_id, finalists),
        _proven_or_runner_up(drop_ins, proof.drop_in_id, finalists),
    )


def proof_stands(proof: Proof, trials: Mapping[int, Trial]) -> bool:
    """Whether a proof's winners may still win, each in its own class. `trials` are by id."""
    winner = trials[proof.winner_id]
    became_drop_in = winner.drop_in and winner.id != proof.drop_in_id
    if became_drop_in or not winner.may_win:
        return False
    if proof.drop_in_id is None:
        return True
    return trials[proof.drop_in_id].may_win and trials[proof.drop_in_id].drop_in


def fastest(trials: Iterable[Trial]) -> Trial | None:
    """Ties go to the earliest trial, which is the baseline."""
    return min(trials, key=lambda item: (item.score_us is None, item.score_us, item.number), default=None)


def entrants(trials: Iterable[Trial], incumbents: Collection[str], drop_in: bool) -> list[int]:
    """The ids of those who meet the baseline in the finals. `incumbents` are the keys of past winners."""
    rivals = [
        trial
        for trial in trials
        if trial.may_win and not trial.is_baseline and (trial.drop_in or not drop_in)
    ]
    leaders = front_runners({trial.id: trial.score_us for trial in rivals if trial.score_us})
    past_winners = [trial.id for trial in rivals if trial.candidate.key in incumbents]
    return list(dict.fromkeys([*leaders, *past_winners]))


def front_runners(times: Mapping[int, float]) -> list[int]:
    """The top few, and any more that noise alone could have put behind the fastest."""
    order = sorted(times, key=times.__getitem__)[:MAX_FINALISTS]
    close = [entrant for entrant in order if times[entrant] <= FINALIST_MARGIN * times[order[0]]]
    return order[: max(len(close), MIN_FINALISTS)]


def _proven_or_runner_up(
    rivals: Sequence[Trial], proven_id: int | None, finalists: Mapping[int, Finalist]
) -> Trial | None:
    for trial in rivals:
        if trial.id == proven_id:
            return trial
    times = {trial_id: item.latency_us for trial_id, item in finalists.items() if item.latency_us}
    baseline = next((trial for trial in rivals if trial.is_baseline), None)
    to_beat = times.get(baseline.id, 0) / RUNNER_UP_MARGIN if baseline else float("inf")
    ahead = [trial for trial in rivals if trial.id in times and times[trial.id] < to_beat]
    return min(ahead, key=lambda trial: times[trial.id], default=baseline)
