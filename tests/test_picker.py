"""Which part of a pool the trials go to, and when a search has settled."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from autotune.search import make_sampler
from autotune.space.pool import Candidate, Pool
from autotune.tuning.picker import Picker, Plateau

AXES = {"depth": (1, 2, 4, 8), "fidelity": ("high", "mid", "low"), "h": range(1, 6), "w": range(1, 5)}
CONFIGS = [
    Candidate(variant, dict(zip(AXES, row, strict=True)))
    for variant in ("wide", "tall")
    for row in itertools.product(*AXES.values())
]
POOL = Pool.of([*CONFIGS, Candidate("default", {"depth": 2, "fidelity": "high"})])
BASELINE = len(CONFIGS)
DROP_IN = POOL.where(fidelity="high")
CLASSES = POOL.codes[:, 1] * 3 + POOL.codes[:, 2]


def latency(config):
    """Deeper and rougher configs are faster, so the estimate leads away from the baseline's bits."""
    p = config.params
    speed = {"high": 1, "mid": 1.5, "low": 2}[p["fidelity"]]
    return (20 + 8 / p["depth"] + abs(p.get("h", 9) - 4) + abs(p.get("w", 9) - 3)) / speed


def search(trials, *, depth=2, declared=True, guided=True, drop_in_only=False):
    """The rows that were picked and whether each passed, if ttnn's default really has this `depth`."""
    plan = SimpleNamespace(
        pool=POOL,
        listed=len(CONFIGS),
        first=(),
        prior=latency if guided else None,
        drop_in=DROP_IN,
        numerics=CLASSES if declared else np.full(len(POOL), -1),
    )
    sampler = make_sampler("pool", POOL, seed=0, prior=(lambda row: latency(POOL[row])) if guided else None)
    picker = Picker(plan, sampler, True, drop_in_only)
    picker.finished(BASELINE, "ok", latency(POOL[BASELINE]), True)
    same, rows = DROP_IN & POOL.where(depth=depth), []
    while len(rows) < trials and (row := picker.next()) is not None:
        picker.finished(row, "ok" if same[row] else "not_identical", latency(POOL[row]), same[row])
        rows.append(row)
    return rows, same[rows]


def test_the_first_trials_are_exact_drop_ins_and_a_small_share_goes_to_the_rest():
    rows, passed = search(40)
    assert passed[:8].all() and passed.mean() >= 0.8
    assert 3 <= np.count_nonzero(~DROP_IN[rows]) <= 8


def test_a_wrong_guess_of_the_defaults_class_costs_a_trial_a_class():
    rows, passed = search(8, depth=4)
    assert DROP_IN[rows].all()
    assert passed.tolist() == [False, False, *[True] * 6]


def test_drop_ins_come_first_without_classes_or_an_estimate():
    rows, passed = search(30, declared=False, guided=False)
    assert DROP_IN[rows[:8]].all() and 0.8 <= DROP_IN[rows].mean() < 1
    assert passed[10:].mean() > 0.4  # a quarter of the drop-ins pass


def test_only_drop_ins_are_tried_on_request_and_all_of_them():
    rows, _ = search(len(POOL), drop_in_only=True)
    assert sorted(rows) == np.flatnonzero(DROP_IN[:BASELINE]).tolist()


@pytest.mark.parametrize(("guided", "patience"), [(True, 20), (False, 30)])
def test_a_search_settles_once_gains_stay_below_one_percent(guided, patience):
    plateau = Plateau()
    for time in (100, None, 99.5, 98.9, *[98.5] * (patience - 1)):
        plateau.add(time)
        assert not plateau.settled(100, guided)
    plateau.add(None)
    assert plateau.settled(100, guided)
