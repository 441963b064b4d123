"""Matmuls without ttnn: their lists, baselines, estimate and emulation."""

import functools
import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock, call

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT

from autotune.aliases import SHIPPED
from autotune.device.estimate import EstimateRunner
from autotune.errors import UsageError
from autotune.hardware import hardware, tiles
from autotune.ops.linear import baseline_from, linear_space, plan_of
from autotune.ops.linear.latency import replay_prior
from autotune.ops.linear.validity import peak_bytes
from autotune.space.declare import Baseline
from autotune.space.gates import Limits, anchor_of, assess
from autotune.space.loader import load_space
from autotune.space.pool import Candidate, values_in
from autotune.space.task import Task

HW = hardware()
GRID = "compute_with_storage_grid_size"
MCAST_2D, MCAST_1D = (f"MatmulMultiCoreReuseMultiCast{kind}ProgramConfig" for kind in ("", "1D"))


def shipped(name, hw=HW, modules=(), **chosen):
    lists = {key: value if isinstance(value, list) else [value] for key, value in chosen.items()}
    return Task(load_space(SHIPPED / f"{name}.py"), hw, lists, modules)


def baseline_of(task):
    return task.complete(task.ask("baseline"))


@functools.cache
def fc2_pool():
    task = shipped("fc2")
    pool, sampled = task.valid_configs(task.space.variants)
    assert not sampled
    return task, pool


def test_fc2_has_six_exact_drop_ins_and_tries_them_first():
    task, pool = fc2_pool()
    groups = task.numerics(pool)
    exact = groups == groups[pool.find(baseline_of(task))]
    first = [pool.where(variant="mcast2d", **wanted).argmax() for wanted in task.variant("mcast2d").first]
    assert len(first) == 6
    assert sorted(first) == np.flatnonzero(exact & task.drop_in(pool)).tolist()
    script = pool.where(variant="cmm", **task.variant("cmm").first[0])
    assert script.sum() == 1 and exact[script].all()


def test_baselines_are_the_models():
    sizes = "grid_x grid_y per_core_M per_core_N in0_block_w out_subblock_h out_subblock_w".split()  # noqa: SIM905
    fc2, qkv = (baseline_of(shipped(name)) for name in ("fc2", "qkv"))
    assert (fc2.variant, [fc2.params[size] for size in sizes]) == ("mcast2d", [10, 6, 1, 4, 16, 1, 4])
    assert (qkv.variant, [qkv.params[size] for size in sizes]) == ("mcast1d_in0", [12, 10, 6, 2, 10, 2, 2])


@pytest.mark.parametrize("name", ["fc2", "qkv", "proj", "fc1", "linear"])
@pytest.mark.parametrize("chip", [("blackhole", "11x10"), ("blackhole", "13x10"), ("wormhole", "8x8")])
@pytest.mark.parametrize("shape", [{}, {"m": 64, "k": 256, "n": 256}, {"m": 7, "k": 100, "n": 45}])
def test_baselines_adapt_and_stay_drop_in(name, chip, shape):
    task = shipped(name, hardware(*chip), **shape)
    baseline = baseline_of(task)
    assert (
        task.rewrite(baseline, Candidate(baseline.variant, {**baseline.params, "other": 1})).sentences == []
    )
    assert task.estimate(baseline) > task.ask("roofline")[0]


@pytest.mark.cold
def test_listing_and_the_prior_import_nothing_heavy():
    code = """
import sys
from autotune.hardware import hardware
from autotune.ops.linear.latency import replay_prior
from autotune.space.loader import load_space
from autotune.aliases import SHIPPED
from autotune.space.task import Task
task = Task(load_space(SHIPPED / "fc2.py"), hardware(), {"m": [32], "k": [64], "n": [64]})
pool, _ = task.valid_configs(task.space.variants)
assert replay_prior({"m": 32, "k": 64, "n": 64})(pool[0]) > 0
assert not {"torch", "ttnn", "scipy", "pandas"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


def test_set_reaches_what_the_default_lists_leave_out():
    _, pool = fc2_pool()
    assert "HiFi4" not in values_in(pool, "math_fidelity") and "weight_dtype" not in pool.names
    assert not pool.where(variant="mcast2d", per_core_N=9).any()
    task = shipped("fc2", per_core_N=9, math_fidelity="HiFi4", weight_dtype=["bfloat8_b", "bfloat4_b"])
    widened, _ = task.valid_configs(["mcast2d"])
    assert widened.where(per_core_N=9, math_fidelity="HiFi4", weight_dtype="bfloat4_b").any()


def test_reserved_l1_removes_the_largest_blocks():
    def deepest(reserve):
        task = shipped("qkv", hardware(reserve_l1=reserve), out_block_h=6, out_block_w=2, per_core_N=2)
        return max(values_in(task.valid_configs(["mcast1d_in0"])[0], "in0_block_w"))

    assert deepest(1_200_000) < deepest(0)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"batch": 2, "weight_batch": 3}, "must be equal"),
        ({"weight_batch": 3, "bias": True}, "no bias"),
        ({"out_memory": "block:14x2"}, "more cores"),
        ({"out_memory": "block:2x2:32x32"}, "do not cover"),
        ({"m": 200_000, "in_memory": "l1"}, "L1"),
        ({"in_memory": "ram"}, "no memory layout"),
        ({"activation": "gleu"}, "'gelu'"),
        ({"wieght_dtype": "bfloat16"}, "'weight_dtype'"),
        ({"m": 0}, "1 or more"),
    ],
)
def test_impossible_problems_are_explained(fields, words):
    with pytest.raises(UsageError, match=words):
        Task(linear_space(**fields), HW)


@settings(max_examples=20)
@given(
    sizes=st.tuples(*[st.integers(1, 300)] * 3),
    batches=st.sampled_from([(1, 1), (1, 1), (3, 1), (4, 4), (1, 2)]),
    layouts=st.tuples(*[st.sampled_from(["dram", "l1", "block", "width", "height"])] * 2),
    activation=st.sampled_from(["none", "silu"]),
    seed=st.integers(0, 99),
)
def test_listed_configs_cover_the_problem_and_read_back_from_their_recipes(
    sizes, batches, layouts, activation, seed
):
    names = ("m", "k", "n", "batch", "weight_batch", "in_memory", "out_memory")
    task = Task(
        linear_space(**dict(zip(names, sizes + batches + layouts, strict=True)), activation=activation), HW
    )
    pool, _ = task.valid_configs(task.space.variants)
    drop_in, rng = task.drop_in(pool), np.random.default_rng(seed)
    for row in [*rng.choice(len(pool), 20), *rng.permutation(np.flatnonzero(drop_in))[:10]]:
        candidate = pool[row]
        assert task.estimate(candidate) > 0
        assert peak_bytes(plan_of(candidate.variant, task.config(candidate))) <= HW.l1_bytes
        config = task.recipe(candidate)["matmul"]
        if candidate.variant.startswith("mcast"):
            c = SimpleNamespace(**candidate.params)
            rows = tiles(sizes[0]) * (batches[0] if c.fuse_batch else 1)
            assert c.grid_x * c.grid_y * c.per_core_M * c.per_core_N >= rows * tiles(sizes[2])
            assert tiles(sizes[1]) % c.in0_block_w == 0
            assert c.out_subblock_h * c.out_subblock_w <= (4 if c.fp32_dest_acc_en else 8)
        if drop_in[row] and config:
            plain = {**config["kwargs"], "class": config["ttnn"], GRID: config["kwargs"][GRID]["args"]}
            plain["fused_activation"] = plain.get("fused_activation") and activation
            assert task.complete(baseline_from(plain, task.fields, HW)) == candidate


def blocked(kind, *sizes, **flags):
    names = ("in0_block_w", "out_subblock_h", "out_subblock_w", "per_core_M", "per_core_N")
    return {"class": kind, GRID: (11, 10), **dict(zip(names, sizes, strict=True)), **flags}


@pytest.mark.parametrize(
    ("fields", "config", "variant"),
    [
        (
            {"m": 3200, "k": 1792, "n": 1536},
            blocked(MCAST_2D, 14, 2, 1, 10, 5, transpose_mcast=0, fuse_batch=0),
            "mcast2d",
        ),
        (
            {"m": 3200, "k": 512, "n": 128, "weight_batch": 32},
            blocked(MCAST_1D, 16, 1, 4, 1, 4, mcast_in0=0, fuse_batch=0),
            "mcast1d_in1",
        ),
        (
            {"m": 320, "k": 256, "n": 8, "batch": 320},
            blocked(MCAST_1D, 1, 1, 1, 30, 1, mcast_in0=0),
            "mcast1d_in1",
        ),
        (
            {"activation": "silu"},
            blocked(MCAST_1D, 2, 1, 1, 6, 1, mcast_in0=1, fused_activation="silu"),
            "mcast1d_in0",
        ),
        (
            {"batch": 4, "weight_batch": 4},
            blocked("MatmulMultiCoreReuseProgramConfig", 2, 1, 4, 6, 40),
            "reuse",
        ),
        ({"m": 25281, "k": 1792, "n": 256}, None, "default"),
        ({"op": "minimal_matmul", "out_memory": "l1"}, None, "default"),
    ],
)
def test_a_models_call_becomes_a_whole_baseline(fields, config, variant):
    task = Task(linear_space(**fields), HW)
    baseline = task.complete(baseline_from(config, fields, HW))
    assert baseline.variant == variant and task.estimate(baseline) > 0
    exported = task.recipe(baseline)["matmul"]
    for name in (config or {}).keys() - {"class", GRID, "fused_activation"}:
        assert exported["kwargs"][name] == config[name]
    assert (exported is None) == (config is None)


@pytest.mark.parametrize(
    ("fields", "config", "words"),
    [
        ({}, {"class": "MatmulMultiCoreProgramConfig"}, "No variant"),
        ({}, {"class": MCAST_2D}, "lacks"),
        ({}, blocked(MCAST_1D, 2, 1, 1, 6, 1, mcast_in0=0, gather_in0=1), "gather_in0"),
        ({}, blocked(MCAST_2D, 3, 1, 1, 1, 4, transpose_mcast=0), "does not divide"),
        ({}, blocked(MCAST_2D, 2, 1, 1, 1, 2, transpose_mcast=0), "do not cover"),
        ({}, blocked(MCAST_2D, 2, 1, 1, 1, 4, transpose_mcast=0, fused_activation="gelu"), "fuses gelu"),
        ({"out_memory": "block"}, blocked(MCAST_2D, 2, 1, 1, 1, 5, transpose_mcast=0), "move the result"),
    ],
)
def test_a_call_that_no_variant_makes_is_refused(fields, config, words):
    with pytest.raises(UsageError, match=words):
        baseline_from(config, fields, HW)


def test_a_models_entry_that_does_not_suit_is_an_error_unless_the_shape_was_changed():
    attributes = blocked(MCAST_2D, 16, 1, 1, 1, 5, transpose_mcast=False)
    grid = type("CoreCoord", (SimpleNamespace,), {})(x=8, y=6)
    members = {name: value for name, value in attributes.items() if name != "class"}
    entry = type(MCAST_2D, (SimpleNamespace,), {})(**{**members, GRID: grid})

    def ask(task):
        return task.space.hooks["model_baseline"](
            lambda grid, fp32_acc: {"fc2": entry}, MagicMock(), task.problem
        )

    with pytest.raises(UsageError, match="--set"):
        ask(shipped("fc2"))
    assert ask(shipped("fc2", m=64, n=256)) is None
    assert ask(shipped("fc2", out_memory="block:8x6")).params["per_core_N"] == 5


def test_the_models_kernels_are_called_as_its_script_calls_them(monkeypatch):
    ttnn, tk, device, inputs = MagicMock(), MagicMock(), MagicMock(), MagicMock()
    monkeypatch.setitem(sys.modules, "ttnn", ttnn)
    monkeypatch.setitem(sys.modules, "hamer.tt_kernels", tk)
    task = shipped("fc2", modules=["hamer.tt_kernels"])

    def calls(variant, **params):
        tk.reset_mock()
        config = task.config(task.complete(Baseline(variant, params)))
        task.variant(variant).setup(device, inputs, config)()
        return tk.method_calls

    weight, ahead, gelu = tk.CmmWeight.return_value, tk.CmmPrefetch.return_value, tk.gelu.return_value
    sharded, defines = ttnn.MemoryConfig.return_value, ("CMM_FLUSH", "CMM_LA=2", "CMM_DRAM0")
    assert calls("cmm", pairs=3, lookahead=2, kb=16) == [
        call.CmmWeight(inputs.host.w, device, 10, 4, 16, ttnn.bfloat8_b),
        call.CmmPrefetch(device, 10, 6, weight, 3),
        call.gelu(inputs.x, memory_config=ttnn.L1_MEMORY_CONFIG, prefetch=ahead),
        call.cmm_linear(gelu, weight, inputs.bias, sharded, kb=16, defines=defines, prefetch=ahead),
    ]
    ttnn.deallocate.assert_called_once_with(gelu)
    assert [made.kwargs.get("prefetch") for made in calls("cmm", pairs=0)] == [None] * 3
    assert calls("mcast2d", in0_block_w=16) == [call.gelu(inputs.x, memory_config=inputs.x.memory_config())]


@pytest.mark.parametrize(
    ("variant", "params", "status"),
    [
        ("mcast1d_in0", {"in0_block_w": 16}, "ok"),
        ("cmm", {"kb": 16}, "ok"),
        ("cmm", {"kb": 8}, "not_identical"),
        ("mcast2d", {"in0_block_w": 20}, "not_identical"),
        ("mcast2d", {"in0_block_w": 16, "packer_l1_acc": False}, "not_identical"),
        ("mcast2d", {"in0_block_w": 16, "math_fidelity": "LoFi"}, "inaccurate"),
        ("mcast2d", {"in0_block_w": 16, "fp32_dest_acc_en": False, "packer_l1_acc": False}, "inaccurate"),
    ],
)
def test_the_emulation_forecasts_the_gates(variant, params, status):
    task = shipped("fc2", m=64, n=256)
    runner = EstimateRunner(task, {})
    limits = Limits(0.999, 2, anchor_of(runner.anchor(baseline_of(task), Limits(0.999, 2)).figures))
    outcome = runner.evaluate(task.complete(Baseline(variant, params)), limits, None)
    assert assess(outcome, limits, "exact")[0] == status


def test_the_prior_reads_a_sweeps_rows_and_charges_for_reading_twice():
    prior = replay_prior({"arch": "blackhole", "device_grid": "11x10", "m": "9600", "k": 256, "n": 256})
    row = {"in0_block_w": 8, "per_core_M": 3, "per_core_N": 8}
    whole, halved = (prior(Candidate("mcast1d_in1", {**row, **more})) for more in ({}, {"out_block_w": 4}))
    assert halved > 1.3 * whole
    deep = replay_prior({"m": 9600, "k": 2048, "n": 256, "weight_dtype": "bfloat16"})
    fitting, overflowing = (deep(Candidate("mcast1d_in1", {**row, "in0_block_w": w})) for w in (16, 32))
    assert overflowing > 3 * fitting
    assert prior(Candidate("mine", row)) is None
    assert prior(Candidate("mcast2d", {"in0_block_w": 8})) is None
    assert prior(Candidate("mcast2d", {**row, "in0_block_w": 0})) is None
