"""The physics that the matmul estimate must keep. `benchmarks/estimate.py` scores it on recorded times."""

import pytest

from autotune.hardware import PEAK_DRAM_BYTES_PER_US
from autotune.ops.linear.latency import replay_plans, replay_prior, roofline
from autotune.space.pool import Candidate

DECODE = {"m": 32, "k": 4096, "n": 8192, "in_memory": "width", "out_memory": "width", "fp32_acc": False}
SQUARE = {"m": 2560, "k": 4096, "n": 3072, "weight_dtype": "bfloat16", "fidelity": "HiFi4"}
IN_BANKS = {"grid_x": 8, "grid_y": 1, "in0_block_w": 4, "per_core_N": 32}


def estimate(fields, variant, **params):
    return replay_prior(fields)(Candidate(variant, params))


def test_weights_in_their_own_banks_stream_near_the_peak_unless_the_arithmetic_is_slower():
    at_peak = 128 * 256 * 1088 / PEAK_DRAM_BYTES_PER_US["blackhole"]
    low, high = (
        estimate(DECODE, "dram_sharded", **IN_BANKS, math_fidelity=name) for name in ("LoFi", "HiFi2")
    )
    plan = replay_plans(DECODE)(Candidate("dram_sharded", IN_BANKS))
    assert roofline(plan.op) == (pytest.approx(at_peak), "DRAM")
    assert at_peak < low < 1.25 * at_peak
    assert high == pytest.approx(128 * 32 * 32 / 1350, rel=0.25) and high > 1.25 * low
    interleaved = {**DECODE, "in_memory": "dram", "fidelity": "LoFi"}
    assert low < estimate(interleaved, "mcast1d_in0", per_core_M=1, per_core_N=4, in0_block_w=4)


@pytest.mark.parametrize(
    ("fields", "variant", "params"),
    [
        (DECODE, "dram_sharded", IN_BANKS),
        (
            {**DECODE, "in_memory": "dram"},
            "mcast1d_in0",
            {"per_core_M": 1, "per_core_N": 5, "in0_block_w": 4},
        ),
    ],
)
def test_a_sweep_that_names_only_a_sharding_pays_for_no_reshard(fields, variant, params):
    plan = replay_plans(fields)(Candidate(variant, params))
    assert (plan.source, plan.target) == (plan.op.source, plan.op.target)


def test_shallow_blocks_are_slow_when_the_partial_sums_are_reloaded():
    def slowdown(packer):
        blocks = {"per_core_M": 8, "per_core_N": 8, "out_subblock_w": 4, "packer_l1_acc": packer}
        shallow, deep = (estimate(SQUARE, "mcast2d", **blocks, in0_block_w=depth) for depth in (2, 8))
        return shallow / deep

    assert slowdown(packer=True) < 1.2 and slowdown(packer=False) > 1.4


def test_transposed_weights_crowd_into_few_banks_only_in_shallow_blocks():
    def slowdown(depth):
        params = {"per_core_M": 1, "per_core_N": 8, "out_subblock_w": 4, "in0_block_w": depth}
        plain, turned = (
            estimate({**SQUARE, "m": 128, "transpose_b": flag}, "mcast2d", **params) for flag in (False, True)
        )
        return turned / plain

    assert slowdown(1) > 1.05 and slowdown(8) == 1


def test_a_block_is_slow_where_it_lies_in_few_banks_or_one_column_of_them():
    def time(k=256, n=256, **blocks):
        fields = {**SQUARE, "m": 122880, "k": k, "n": n, "fidelity": "LoFi"}
        params = {"per_core_M": 32, "per_core_N": n // 32, "out_block_h": 4, "in0_block_w": 4, **blocks}
        return estimate(fields, "mcast1d_in1", **params)

    assert time(k=1536, in0_block_w=12) > 1.01 * time(k=1536, in0_block_w=8)
    assert time(k=128, n=128, out_block_h=1) > 1.3 * time(k=128, n=128, out_block_h=2)
