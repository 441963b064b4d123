"""Which of a study's trials wins, and who enters its finals."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from autotune.judge.records import Proof, Trial

MAX_FINALISTS = 16
MIN_FINALISTS = 3
FINALIST_MARGIN = 1.12  # times the fastest: about three times the noise of a difference


@dataclass(frozen=True)
class Winners:
    best: Trial | None
    drop_in: Trial | None

    @property
    def trials(self) -> list[Trial]:
        """The winners that there are. One trial may stand here twice."""
        return [trial for trial in (self.best, self.drop_in) if trial]


def winners(trials: Sequence[Trial], proof: Proof | None) -> Winners:
    """The proof's winners while they may win, and else the baseline. Without a proof, the fastest."""
    passed = [trial for trial in trials if trial.may_win]
    if proof is None:
        return Winners(fastest(passed), fastest(trial for trial in passed if trial.drop_in))
    ranking = [trial for id_ in (proof.winner_id, proof.drop_in_id) for trial in passed if trial.id == id_]
    ranking += [trial for trial in passed if trial.is_baseline]
    return Winners(next(iter(ranking), None), next((trial for trial in ranking if trial.drop_in), None))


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
