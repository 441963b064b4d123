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


def winners(trials: Sequence[Trial], proof: Proof | None, finalists: Mapping[int, Finalist]) -> Winners:
    """The proof's winners while they may win, and then their runners-up. Without a proof, the fastest."""

    def choose(rivals: Sequence[Trial], proven_id: int | None) -> Trial | None:
        if proof is None:
            return fastest(rivals)
        proven = next((trial for trial in rivals if trial.id == proven_id), None)
        return proven or _runner_up(rivals, finalists)

    passed = [trial for trial in trials if trial.may_win]
    drop_ins = [trial for trial in passed if trial.drop_in]
    return Winners(
        choose(passed, proof.winner_id if proof else None),
        choose(drop_ins, proof.drop_in_id if proof else None),
    )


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
    return list(
        dict.fromkeys([*leaders, *(trial.id for trial in rivals if trial.candidate.key in incumbents)])
    )


def front_runners(times: Mapping[int, float]) -> list[int]:
    """The top few, and any more that noise alone could have put behind the fastest."""
    order = sorted(times, key=times.__getitem__)[:MAX_FINALISTS]
    close = sum(times[entrant] <= FINALIST_MARGIN * times[order[0]] for entrant in order)
    return order[: max(close, MIN_FINALISTS)]


def _runner_up(rivals: Sequence[Trial], finalists: Mapping[int, Finalist]) -> Trial | None:
    times = {trial_id: item.latency_us for trial_id, item in finalists.items() if item.latency_us}
    baseline = next((trial for trial in rivals if trial.is_baseline), None)
    to_beat = times.get(baseline.id, 0) / RUNNER_UP_MARGIN if baseline else float("inf")
    ahead = [trial for trial in rivals if trial.id in times and times[trial.id] < to_beat]
    return min(ahead, key=lambda trial: times[trial.id], default=baseline)
