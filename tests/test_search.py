import itertools
import math
import pickle
import subprocess
import sys

import numpy as np
import optuna
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from autotune.errors import UsageError
from autotune.search import SAMPLERS, make_sampler
from autotune.search.sampler import PoolSampler
from autotune.search.steering import distributions
from autotune.space.pool import Candidate, Pool


def grid(variant="tiled", **axes):
    return [
        Candidate(variant, dict(zip(axes, row, strict=True))) for row in itertools.product(*axes.values())
    ]


def bowl(config):
    """Fastest at h=9, w=4, depth=8, mode=b."""
    p = config.params
    slope = abs(p["h"] - 9) / 6 + abs(p["w"] - 4) / 8 + abs(math.log2(p["depth"]) - 3) / 5
    return 100 * math.exp(slope + 0.3 * (p["mode"] != "b"))


POOL = Pool.of(grid(h=range(1, 13), w=range(1, 13), depth=(1, 2, 4, 8, 16), mode="abc"))
TIMES = np.array([bowl(POOL[row]) for row in range(len(POOL))])
BEST = int(TIMES.argmin())
MIXED = Pool.of([*grid("a", x=(1, 2, 4), fast=(True, False)), *grid("b", x=(2, 3), scale=(0.5, 1.5))])


def run(sampler, trials, times=TIMES, rejected=None, allowed=None):
    rows = []
    while len(rows) < trials and (row := sampler.propose(allowed)) is not None:
        latency = None if np.isnan(times[row]) else float(times[row])
        sampler.observe(row, latency, rejected=rejected is not None and bool(rejected[row]))
        rows.append(row)
    return rows


def differences(row, other):
    return int((POOL.codes[row] != POOL.codes[other]).sum())


values = st.integers(-2, 9) | st.sampled_from([True, False, 0.5, 1e300, 2**70, "a", "b"])
configs = st.builds(Candidate, st.sampled_from("uv"), st.dictionaries(st.sampled_from("xyz"), values))
latencies = st.none() | st.sampled_from([1.0, 2.0, 1e-30, 1e30, 0.0, -1.0, math.nan, math.inf])


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", SAMPLERS)
@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(configs, min_size=1, max_size=14), st.data())
def test_every_row_is_proposed_once_and_only_when_allowed(name, candidates, data):
    pool = Pool.of(candidates)
    size = len(pool)
    prior = data.draw(st.none() | st.lists(latencies, min_size=size, max_size=size))
    hints = data.draw(st.dictionaries(st.integers(0, size - 1), latencies.filter(bool), max_size=3))
    sampler = make_sampler(name, pool, seed=0, prior=prior and prior.__getitem__)
    sampler.hint([hints])
    free = np.ones(size, bool)
    while free.any():
        allowed = np.array(data.draw(st.lists(st.booleans(), min_size=size, max_size=size)))
        row = sampler.propose(allowed)
        if row is None:
            assert not (free & allowed).any()
            row = sampler.propose()
        else:
            assert allowed[row]
        assert free[row]
        free[row] = False
        fate = data.draw(st.sampled_from(["passed", "passed", "pending", "rejected", "hazard"]))
        if fate == "pending":
            sampler.pending(row)
        else:
            sampler.observe(row, data.draw(latencies), rejected=fate == "rejected", hazard=fate == "hazard")
    assert sampler.propose() is None


@pytest.mark.parametrize("name", SAMPLERS)
def test_proposing_does_not_use_a_row_up(name):
    sampler = make_sampler(name, Pool.of([Candidate("only", {})]), seed=0)
    assert [sampler.propose(), sampler.propose()] == [0, 0]


@pytest.mark.parametrize("name", ["pool", "tpe", "random"])
def test_the_seed_fixes_the_order(name):
    first, again, other = (run(make_sampler(name, POOL, seed=seed), 15) for seed in (1, 1, 2))
    assert first == again != other


def test_exhaustive_search_keeps_the_pools_order():
    assert run(make_sampler("exhaustive", MIXED, seed=3), 99) == list(range(len(MIXED)))


def test_an_unknown_sampler_is_a_usage_error():
    with pytest.raises(UsageError, match="Did you mean 'random'"):
        make_sampler("randon", POOL, seed=0)


@pytest.mark.cold
def test_the_names_of_the_samplers_cost_no_heavy_import():
    code = "import sys, autotune.search; sys.exit(bool({'numpy', 'optuna', 'scipy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("seed", range(3))
def test_finds_the_best_of_2160_in_60_trials(seed):
    assert BEST in run(make_sampler("pool", POOL, seed=seed), 60)


def test_tpe_learns():
    rows = run(make_sampler("tpe", POOL, seed=0), 50)
    assert np.median(TIMES[rows[25:]]) < np.quantile(TIMES, 0.25)


def test_the_first_pick_is_the_priors_best_within_the_mask():
    sampler = make_sampler("pool", POOL, seed=0, prior=lambda row: TIMES[row] / 7)
    assert sampler.propose() == BEST
    assert TIMES[sampler.propose(POOL.where(h=2))] == TIMES[POOL.where(h=2)].min()


def test_corrects_a_prior_that_misjudges_one_parameter():
    def prior(row):
        return TIMES[row] * (0.7 if POOL[row].params["depth"] == 4 else 1)

    rows = run(make_sampler("pool", POOL, seed=0, prior=prior), 20)
    assert BEST in rows[1:]


def test_recovers_from_a_reversed_prior():
    rows = run(make_sampler("pool", POOL, seed=0, prior=lambda row: 1 / TIMES[row]), 30)
    assert rows[0] == TIMES.argmax()
    assert BEST in rows


@pytest.mark.parametrize("scale", [None, 1000.0])
def test_a_small_variant_wins_although_its_estimate_is_missing_or_far_too_high(scale):
    pool = Pool.join([POOL, Pool.of(grid("custom", pairs=range(1, 9)))])
    times = np.append(TIMES, [90, 80, 70, 60, 50, 40, 55, 65])

    def prior(row):
        return times[row] if row < len(POOL) else scale and scale * times[row]

    assert times[run(make_sampler("pool", pool, seed=0, prior=prior), 20, times)].min() == 40


def test_hints_seed_the_search_and_do_not_count_as_tried():
    hints = {row: 0.001 * TIMES[row] for row in range(0, len(POOL), 37)}
    assert BEST not in hints
    sampler = make_sampler("pool", POOL, seed=0)
    sampler.hint([hints])
    rows = run(sampler, 15)
    assert rows[0] == min(hints, key=hints.get)
    assert BEST in rows


@pytest.mark.parametrize("timed", [True, False])
def test_learns_to_avoid_rejections_even_where_they_are_faster(timed):
    rejected = ~POOL.where(depth=2)
    times = TIMES if timed else np.where(rejected, np.nan, TIMES)
    rows = run(make_sampler("pool", POOL, seed=0), 80, times, rejected)
    assert rejected[rows[30:]].mean() < 0.15
    assert TIMES[rows][~rejected[rows]].min() == TIMES[~rejected].min()


def test_under_a_mask_it_seeks_the_best_of_the_mask():
    sampler = make_sampler("pool", POOL, seed=0)
    run(sampler, 30)
    allowed = POOL.where(depth=1)
    assert TIMES[run(sampler, 12, allowed=allowed)].min() == TIMES[allowed].min()


@pytest.mark.parametrize("hazard", [False, True])
def test_steers_away_from_running_rows_and_hazards(hazard):
    sampler = make_sampler("pool", POOL, seed=0, prior=TIMES.__getitem__)
    assert differences(np.argsort(TIMES)[1], BEST) == 1
    if hazard:
        sampler.observe(BEST, None, hazard=True)
    else:
        sampler.pending(BEST)
    assert differences(sampler.propose(), BEST) >= (3 if hazard else 2)


def test_resumes_from_more_results_than_the_model_holds():
    sampler = make_sampler("pool", POOL, seed=0)
    for row in np.random.default_rng(0).permutation(len(POOL))[:1000].tolist():
        if row != BEST:
            sampler.observe(row, TIMES[row])
    assert BEST in run(sampler, 5)


def test_a_large_pool_is_searched_on_a_budget_of_estimates():
    codes = np.indices((1, *[8] * 6), np.int32).reshape(7, -1).T
    pool = Pool(["variant", *"abcdef"], [["big"], *[range(1, 9)] * 6], codes)
    times = 10.0 + np.abs(codes[:, 1:] - [1, 6, 3, 0, 7, 4]).sum(1)
    asked = []
    sampler = make_sampler("pool", pool, seed=0, prior=lambda row: asked.append(row) or times[row])
    assert run(sampler, 20, times)[0] == times.argmin()
    narrow = pool.where(a=8, b=1, c=8, d=8)
    assert times[run(sampler, 10, times, allowed=narrow)].min() == times[narrow].min()
    assert len(set(asked)) == len(asked) < 15_000


def test_distributions_keep_numbers_as_values():
    assert distributions(MIXED) == {
        "variant": CategoricalDistribution(["a", "b"]),
        "x": IntDistribution(1, 4),
        "fast": CategoricalDistribution([False, True]),
        "scale": FloatDistribution(0.5, 1.5),
    }


@pytest.mark.parametrize(
    "sampler",
    [optuna.samplers.TPESampler(seed=0), optuna.samplers.NSGAIISampler(population_size=10, seed=0)],
    ids=["TPE", "NSGA-II"],
)
def test_an_optuna_sampler_is_told_the_configs_that_ran_and_learns(sampler, monkeypatch):
    told = []

    def after_trial(study, trial, state, values, original=sampler.after_trial):
        told.append((trial.params, values))
        original(study, trial, state, values)

    monkeypatch.setattr(sampler, "after_trial", after_trial)
    rejected = POOL.where(h=1)
    rows = run(make_sampler(sampler, POOL, seed=0), 70, rejected=rejected)
    assert told == [
        ({"variant": "tiled", **POOL[row].params}, None if rejected[row] else [TIMES[row]]) for row in rows
    ]
    assert np.median(TIMES[rows[45:]]) < np.quantile(TIMES, 0.2)


def test_a_grid_sampler_ends_the_search_and_its_asks_are_snapped():
    points = {"h": [2, 9], "w": [4], "depth": [3, 15], "mode": ["b"]}
    rows = run(make_sampler(optuna.samplers.GridSampler(points), POOL, seed=0), 99)
    tried = sorted((POOL[row].params["h"], POOL[row].params["depth"]) for row in rows)
    assert [h for h, _ in tried] == [2, 2, 9, 9]
    assert [depth if depth > 4 else "2 or 4" for _, depth in tried] == ["2 or 4", 16] * 2


def test_a_sampler_that_raises_is_named():
    with pytest.raises(UsageError, match=r"GridSampler raised ValueError.*\bw\b"):
        make_sampler(optuna.samplers.GridSampler({"h": [1]}), POOL, seed=0).propose()


def tried(study):
    trials = [dict(trial.params) for trial in study.trials if trial.params]
    return [Candidate(params.pop("variant"), params) for params in trials]


@pytest.mark.parametrize("jobs", [1, 3])
def test_optuna_tries_each_config_once_and_stops(jobs):
    sampler = PoolSampler(MIXED)

    def objective(trial):
        if (x := sampler.suggest(trial).params["x"]) == 3:
            raise MemoryError
        return x

    study = optuna.create_study(sampler=sampler)
    study.optimize(objective, n_trials=100, catch=MemoryError, n_jobs=jobs)
    assert sorted(map(MIXED.find, tried(study))) == list(range(len(MIXED)))
    assert len(study.trials) < len(MIXED) + jobs


def test_optuna_learns_through_plain_suggestions():
    def objective(trial):
        params = {name: trial.suggest_int(name, 1, 16) for name in ("h", "w", "depth")}
        return bowl(
            Candidate("tiled", {**params, "mode": trial.suggest_categorical("mode", ["a", "b", "c"])})
        )

    study = optuna.create_study(sampler=PoolSampler(POOL))
    study.optimize(objective, n_trials=10)
    study = pickle.loads(pickle.dumps(study))
    study.optimize(objective, n_trials=50)
    assert study.best_params == POOL[BEST].params


def test_optuna_workers_share_finished_failed_and_running_trials():
    storage = optuna.storages.InMemoryStorage()
    first = optuna.create_study(storage=storage, study_name="s", sampler=PoolSampler(MIXED))
    first.enqueue_trial({"variant": "b", "x": 3})
    trials = [first.ask() for _ in range(3)]
    enqueued, *_ = [first.sampler.suggest(trial) for trial in trials]
    assert (enqueued.variant, enqueued.params["x"]) == ("b", 3)
    first.tell(trials[0], 5.0)
    first.tell(trials[1], state=optuna.trial.TrialState.FAIL)
    second = optuna.load_study(storage=storage, study_name="s", sampler=PoolSampler(MIXED))
    for _ in range(2):
        second.optimize(lambda trial: second.sampler.suggest(trial).params["x"], n_trials=100)
    assert sorted(map(MIXED.find, tried(second))) == list(range(len(MIXED)))


def test_optuna_refuses_to_maximise_a_latency():
    with pytest.raises(UsageError, match="minimises"):
        optuna.create_study(sampler=PoolSampler(MIXED), direction="maximize").ask()
