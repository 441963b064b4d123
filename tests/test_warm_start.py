"""A study learns from related ones, whatever they are called."""

import itertools
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from known_card import KnownCard
from test_search import BEST, POOL, TIMES, run

import autotune
from autotune import api
from autotune.search import make_sampler
from autotune.study import main

CALL = """
from autotune import Call, Op, TensorSpec
from autotune.ops import call_space

op = Op(
    ("scale",),
    lambda call, hw: dict(cores=range(1, call.tensors["x"].shape[0] + 1)),
    lambda call, params: dict(cores=params["cores"]),
    lambda call, inputs: inputs["x"],
)
space = call_space(Call("scale", dict(x=TensorSpec(({rows}, 32))), dict()), op=op)
"""
SAMPLE = range(0, len(POOL), 17)
TRUE = {row: TIMES[row] for row in SAMPLE}
REVERSED = {row: 1 / TIMES[row] for row in SAMPLE}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    return tmp_path


def command(*words):
    assert CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False).exit_code == 0


def warm(*studies, prior=None, seed=0):
    sampler = make_sampler("pool", POOL, seed=seed, prior=prior)
    sampler.hint(studies)
    return sampler


def test_a_study_that_predicts_well_outweighs_a_nearer_one_that_does_not():
    rows = run(warm(REVERSED, TRUE), 25)
    assert TIMES[rows[0]] > np.median(TIMES)
    assert BEST in rows


def test_the_search_recovers_from_a_misleading_study():
    assert BEST in run(warm(REVERSED), 60)


def test_a_stalled_search_leaves_the_region_of_a_study_that_is_right_but_for_a_new_optimum():
    def corner(h, w, depth, mode):
        return 50 * np.exp((h - 1 + 12 - w) / 4 + np.log2(depth) / 3 + (mode != "a") / 2)

    times = np.minimum(TIMES, [corner(**POOL[row].params) for row in range(len(POOL))])
    rows = run(warm(TRUE), 55, times)
    assert BEST in rows[:15]
    assert times.argmin() in rows


def test_a_study_whose_times_are_noise_is_dropped_after_its_best():
    noise = np.random.default_rng(0).permutation(TIMES[SAMPLE])
    hints = dict(zip(SAMPLE, noise, strict=True))
    cold = make_sampler("pool", POOL, seed=0)
    cold.observe(first := min(hints, key=hints.get), TIMES[first])
    assert run(warm(hints), 10) == [first, *run(cold, 9)]


def test_the_next_best_of_a_study_is_tried_when_its_best_fails():
    best, second, *_ = sorted(TRUE, key=TRUE.get)
    sampler = warm(TRUE)
    sampler.observe(best, None, rejected=True)
    assert sampler.propose() == second


def test_the_estimate_picks_first_and_outvotes_a_misleading_study():
    rows = np.array([run(warm(REVERSED, prior=TIMES.__getitem__, seed=seed), 10) for seed in range(8)])
    assert (rows[:, 0] == BEST).all()
    assert np.median(TIMES[rows]) < np.quantile(TIMES, 0.05)


def test_a_replay_learns_from_a_file_of_another_name_if_it_has_the_same_parameters(folder):
    def first_pick(name, header, scale, trials):
        configs = itertools.product(range(1, 13), repeat=2)
        lines = [f"{a},{b},ok,{scale * (5 + abs(a - 9) + abs(b - 3))}" for a, b in configs]
        (folder / name).write_text("\n".join([f"{header},status,latency_us", *lines]))
        command("--replay", name, "--trials", trials)
        (first,) = api.query(f"SELECT config FROM results WHERE study LIKE '{name[:-4]}%' AND trial = 0")
        return tuple(first["config"].values())

    cold = first_pick("one_gpu.csv", "a,b", 1, 25)
    assert first_pick("another_gpu.csv", "a,b", 3, 1) == (9, 3) != cold
    assert first_pick("another_kernel.csv", "c,d", 1, 1) == cold


def spaces(folder, *sizes):
    paths = [folder / f"scale_{rows}.py" for rows in sizes]
    for rows, path in zip(sizes, paths, strict=True):
        path.write_text(CALL.format(rows=rows))
    return paths


def cores(card):
    return [candidate.params["cores"] for candidate in card.ran if candidate.params]


def test_a_call_of_a_new_size_starts_from_the_best_of_the_nearest_size(folder, monkeypatch):
    card = KnownCard(monkeypatch)
    near, far, new = spaces(folder, 60, 7, 50)
    for path in (near, far):
        autotune.tune(path, device="card", trials=12)
    assert 60 in cores(card)
    card.ran.clear()
    autotune.tune(new, device="card", trials=2)
    assert cores(card) == [50]


def test_calls_that_start_together_learn_from_each_other(folder, monkeypatch):
    card = KnownCard(monkeypatch)
    command(*spaces(folder, 60, 61), "--device", "card", "--trials", 12)
    first, second = cores(card)[:11], cores(card)[11:]
    assert second[0] == max(first) != first[0]
