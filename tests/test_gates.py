"""The gates, the timing arithmetic and the statistics of the finals."""

import itertools
import random
from unittest import mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from autotune import Baseline, Output
from autotune.device.estimate import EstimateRunner
from autotune.device.worker.execution import Repeats, time_replays
from autotune.hardware import hardware
from autotune.judge.results import front_runners
from autotune.ops.attention import attention_space
from autotune.ops.layernorm import layernorm_space
from autotune.report.summary import describe_outputs
from autotune.space.comparing import Checker, locate
from autotune.space.gates import Limits, Outcome, Rejected, anchor_of, assess
from autotune.space.task import Task
from autotune.tuning.race_and_duel import Contest


def verdict(reference, baseline, result, gate="exact", part=None):
    checker = Checker({"normal": {"out": Output(reference.double(), part=part)}})
    checker.baseline = {"normal": checker.meaningful("normal", [baseline])}
    limits = Limits(0.999, 2.0, anchor_of(checker.figures("normal", checker.baseline["normal"])))
    try:
        figures = checker.figures("normal", checker.meaningful("normal", [result]))
    except Rejected as rejection:
        return rejection.status
    return assess(Outcome(figures=figures, complete=True), limits, gate)[0]


def gaussian(seed=0):
    return torch.randn(32, 32, generator=torch.Generator().manual_seed(seed))


@given(st.integers(0, 1000), st.integers(0, 1023), st.floats(1.02, 3))
def test_any_flipped_bit_or_gain_error_is_caught(seed, index, gain):
    reference = gaussian(seed)
    baseline = reference.bfloat16().float()
    flipped = baseline.clone()
    flipped.view(torch.int32).view(-1)[index] ^= 1
    assert verdict(reference, baseline, baseline.clone()) == "ok"
    assert verdict(reference, baseline, flipped) == "not_identical"
    assert verdict(reference, baseline, flipped, gate="accurate") == "ok"
    assert verdict(reference, baseline, baseline * gain, gate="accurate") == "inaccurate"


def test_bits_are_compared_not_values():
    reference = gaussian().relu()
    assert verdict(reference, reference, torch.where(reference == 0, -0.0, reference)) == "not_identical"


def test_constant_tensors_get_no_free_pass():
    ones = torch.ones(8, 8)
    assert verdict(ones, ones, ones.clone()) == "ok"
    assert verdict(ones, ones * 2, ones * 2) == "inaccurate"
    assert verdict(gaussian(), torch.zeros(32, 32), torch.zeros(32, 32)) == "inaccurate"


def test_results_must_be_finite_only_where_the_reference_is_and_where_it_matters():
    reference = gaussian()
    masked, spoilt = reference.clone(), reference.clone()
    masked[1, 1], spoilt[1, 1] = -torch.inf, torch.nan
    assert verdict(masked, masked, masked.clone()) == "ok"
    assert verdict(reference, reference, spoilt) == "inaccurate"
    assert verdict(reference, reference, spoilt, part=lambda tensor: tensor[0]) == "ok"
    assert verdict(reference, reference, reference[None]) == "wrong_layout"


def test_a_baseline_with_a_gain_error_fails_although_its_pcc_is_1():
    checker = Checker({"normal": {"out": Output(gaussian().double())}})
    assert "relative L2" in Limits(0.999, 2.0).breach(checker.figures("normal", [gaussian() / 2]))


class KnownClock:
    """A trace of ten calls, whose calls take the given microseconds in successive samples."""

    def __init__(self, *microseconds):
        self.now, self.batches, self._times = 0.0, 0, itertools.cycle(microseconds)

    def replay(self, times):
        self.batches += 1
        self.now += times * 10 * next(self._times) * 1e-6

    def time(self, best_us=None):
        with mock.patch("time.perf_counter", lambda: self.now):
            return time_replays(self.replay, 10, Repeats(10, 4, 5, 0, 0), best_us)


def test_the_time_is_the_median_call_and_ignores_the_warm_up():
    assert KnownClock(9000, 40, 44, 42, 500, 41).time() == pytest.approx((42, 3))


def test_a_clearly_slow_config_gets_few_replays():
    slow, close = KnownClock(100), KnownClock(100)
    assert slow.time(best_us=50)[0] == close.time(best_us=90)[0] == pytest.approx(100)
    assert (slow.batches, close.batches) == (4, 6)


def noisy(times, seed):
    noise, ticks = random.Random(seed), itertools.count()
    return Contest(lambda name: times[name] * noise.lognormvariate(0, 0.03) * (1 + next(ticks) / 2000), seed)


def test_equal_configs_seldom_beat_the_baseline_despite_noise_and_drift():
    contests = [noisy(dict.fromkeys("abcz", 100), seed) for seed in range(40)]
    assert sum(contest.duel(contest.race(list("abc"))[0], "z").won for contest in contests) <= 1


@pytest.mark.parametrize("seed", range(5))
def test_the_finals_find_a_gain_smaller_than_the_noise(seed):
    contest = noisy({"a": 100, "b": 97.5, "c": 104, "z": 100}, seed)
    assert contest.race(list("abc"))[0] == "b"
    duel = contest.duel("b", "z")
    assert duel.won
    assert duel.speedup_low < 100 / 97.5 < duel.speedup_high


def test_finalists_are_the_top_three_and_all_within_noise():
    assert front_runners({"d": 400, "a": 100, "b": 200, "c": 300}) == list("abc")
    assert front_runners({"a": 100, "b": 101, "c": 102, "d": 110, "e": 150}) == list("abcd")


def test_an_outputs_own_gate_holds_whatever_the_runs_gate_is():
    reference = gaussian()
    outputs = {gate: Output(reference.double(), gate=gate) for gate in ("exact", "accurate")}
    checker = Checker({"normal": outputs})
    checker.baseline = {"normal": [reference, reference]}
    nudged = reference.clone()
    nudged[3, 5] += 2**-10

    def assessed(results, gate):
        figures = checker.figures("normal", results)
        return assess(Outcome(figures=figures, complete=True), Limits(0.999, 2.0), gate)[0]

    assert assessed([nudged, reference], "accurate") == "not_identical"
    assert assessed([reference, nudged], "exact") == "ok"
    lines = list(describe_outputs([vars(item) for item in checker.figures("normal", [nudged, reference])]))
    assert "absolute error max 0.0009766, mean 9.537e-07" in lines[0]
    assert "1 of 1,024 elements differ from the baseline by up to 0.0009766" in lines[1]


@given(st.integers(0, 2), st.integers(0, 39), st.integers(0, 99))
def test_a_wrong_element_is_found_in_its_tile(batch, row, column):
    wrong = torch.zeros(3, 40, 100, dtype=torch.bool)
    wrong[batch, row, column] = True
    assert locate(wrong) == f"tile (row, column) {2 * batch + row // 32, column // 32}"


@pytest.mark.parametrize(
    ("space", "config"),
    [
        (layernorm_space(width=384), Baseline("interleaved", {"legacy_rsqrt": True})),
        (layernorm_space(width=384), Baseline("interleaved", {"legacy_reduction": True})),
        (
            attention_space(heads=1, q_len=96),
            Baseline("prefill", {"k_chunk_size": 32, "exp_approx_mode": False}),
        ),
    ],
)
def test_the_emulation_does_not_call_other_arithmetic_identical(space, config):
    task, limits = Task(space, hardware()), Limits(0.999, 2.0)
    runner = EstimateRunner(task, {})
    runner.anchor(task.complete(Baseline("default")), limits)
    assert assess(runner.evaluate(task.complete(config), limits, None), limits, "exact")[0] == "not_identical"
