"""Attention and its spaces, without ttnn."""

import math
import subprocess
import sys

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from spaces_simulated import task_of
from support import ROOT

from autotune.device.estimate import EstimateRunner
from autotune.errors import UsageError
from autotune.hardware import hardware
from autotune.ops.attention import attention_space
from autotune.ops.attention.op import baseline_from
from autotune.space.declare import Baseline
from autotune.space.gates import Limits, anchor_of
from autotune.space.inputs import input_sets, references, tensors_of
from autotune.space.pool import values_in
from autotune.space.task import Task

SPACES = ["sdpa", "vit_sdpa", "head_sdpa", "hgattn", "addln", "addln_qkv"]
GRIDS = ["11x10", "12x10", "13x10"]
CONFIG = {
    "class": "SDPAProgramConfig",
    "compute_with_storage_grid_size": (8, 8),
    "q_chunk_size": 64,
    "k_chunk_size": 96,
}


@pytest.mark.slow
def test_every_space_completes_on_estimate(run):
    run("study", *SPACES, "--device", "estimate", "--trials", 8, "--grid", "11x10")
    rows = run.results()
    for space in SPACES:
        own = [row for row in rows if row["space"] == space]
        assert len(own) == 8 and own[0]["is_baseline"] and own[0]["status"] == "ok", space
        assert sum(row["status"] == "ok" for row in own) > 1, space


@pytest.mark.cold
def test_listing_imports_nothing_heavy(tmp_path):
    code = f"""
import sys
sys.path[:0] = [{str(ROOT)!r}]
from autotune.hardware import hardware
from autotune.space.loader import load_space
from autotune.space.loader import find_spaces
from autotune.space.task import Task
for path in find_spaces({SPACES!r}):
    task = Task(load_space(path), hardware())
    task.estimate(task.valid_configs(task.space.variants)[0][0])
print(*sorted({{"torch", "ttnn", "scipy", "pandas"}} & sys.modules.keys()))
"""
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert done.stdout.split() == []


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("space", SPACES)
def test_the_baseline_is_a_valid_config_on_each_grid(space, grid):
    task = task_of(space, grid)
    baseline = task.complete(task.ask("baseline"))
    assert task.valid_configs([baseline.variant])[0].find(baseline) is not None


@pytest.mark.parametrize(
    "fields",
    [
        {"causal": True},
        {"heads": 4, "kv_heads": 2, "k_len": 70},
        {"mask": "1xh", "scale": 0.3},
        {"mask": "bx1"},
    ],
)
def test_the_reference_agrees_with_torch(fields):
    task = Task(
        attention_space(**{"batch": 2, "heads": 2, "q_len": 40, "head_dim": 32, **fields}), hardware()
    )
    drawn = tensors_of(input_sets(task.space, task.problem, {})["normal"])
    x = drawn.replace(**{name: tensor.double() for name, tensor in vars(drawn).items()})
    expected = torch.nn.functional.scaled_dot_product_attention(
        x.q,
        x.k,
        x.v,
        vars(x).get("mask"),
        is_causal="causal" in fields,
        scale=fields.get("scale"),
        enable_gqa=True,
    )
    torch.testing.assert_close(references(task.space, task.problem, x)["out"].tensor, expected)


def test_only_v_has_outliers_and_padding_is_zero():
    task = task_of("vit_sdpa", "12x10")
    drawn = tensors_of(input_sets(task.space, task.problem, {})["outlier"])
    assert max(drawn.q.abs().max(), drawn.k.abs().max()) < 7 and drawn.v.abs().max() > 50
    assert all(tensor[..., 79].any() and not tensor[..., 80:].any() for tensor in vars(drawn).values())


def test_decode_offers_32_and_64_and_never_128():
    pool, _ = task_of("head_sdpa", "12x10").valid_configs(["decode"])
    assert values_in(pool, "k_chunk_size") == [32, 64]
    with pytest.raises(UsageError, match="k_chunk_size=128"):
        task_of("head_sdpa", "12x10", k_chunk_size=128).valid_configs(["decode"])


def test_decode_is_never_drop_in_and_names_what_is_not_timed():
    task = task_of("head_sdpa", "12x10")
    pool, _ = task.valid_configs(["decode"])
    assert not task.drop_in(pool).any()
    rewrite = task.rewrite(pool[0], task.complete(task.ask("baseline")))
    untimed = [text for text in rewrite.sentences if "not timed" in text]
    assert [any(word in text for text in untimed) for word in ("query", "K and V", "result")] == [True] * 3


def test_the_emulation_rejects_lofi_and_passes_other_chunks():
    task = task_of("head_sdpa", "12x10")
    runner, limits = EstimateRunner(task, {}), Limits(0.999, 2)
    limits = Limits(
        0.999, 2, anchor_of(runner.evaluate(task.complete(task.ask("baseline")), limits, None).figures)
    )
    chunked, coarse = (
        runner.evaluate(task.complete(Baseline("prefill", params)), limits, None)
        for params in ({"k_chunk_size": 64}, {"math_fidelity": "LoFi"})
    )
    assert not limits.breach(chunked.figures) and any(item.differing for item in chunked.figures)
    assert limits.breach(coarse.figures)


@settings(max_examples=25)
@given(
    batch=st.integers(1, 20),
    kv_heads=st.integers(1, 8),
    group=st.integers(1, 4),
    q_len=st.just(1) | st.integers(1, 1500),
    k_len=st.integers(1, 40).map(lambda tiles: tiles * 32) | st.integers(1, 1500),
    head_dim=st.sampled_from([32, 96, 256]),
    grid=st.sampled_from([*GRIDS, "4x3"]),
)
def test_listed_configs_fit_the_problem_and_the_chip(group, grid, **fields):
    task = task_of("sdpa", grid, heads=group * fields["kv_heads"], math_fidelity="default", **fields)
    pool, _ = task.valid_configs(task.space.variants)
    for candidate in map(pool.__getitem__, range(0, len(pool), len(pool) // 60 + 1)):
        c = task.config(candidate)
        assert task.ask("roofline")[0] <= task.estimate(candidate) < math.inf or candidate.variant == "decode"
        if candidate.variant != "default":
            assert c.grid_x <= task.hw.grid_x and c.grid_y <= task.hw.grid_y and c.k_chunk_size % 32 == 0
        if candidate.variant == "decode":
            assert c.q_len == 1 and c.k_len % c.k_chunk_size == 0 and c.k_chunk_size.bit_count() == 1
            assert c.grid_x * c.grid_y >= c.batch


def test_the_entry_carries_the_shape():
    assert (
        task_of("sdpa", heads=4, kv_heads=2, q_len=128, causal=True).entry == "sdpa_1x4x128x128x64_kv2_causal"
    )


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"head_dim": 80}, "head_dim=96 and used_dim=80"),
        ({"kv_heads": 3}, "multiple of kv_heads"),
        ({"causal": True, "mask": "1x1"}, "takes no mask"),
        ({"causal": True, "k_len": 64}, "q_len equal to k_len"),
        ({"k_len": -4}, "above 0"),
        ({"q_memory": "l1", "q_len": 1 << 20, "k_len": 256}, "L1"),
        ({"head": 2}, "heads"),
        ({"heads": 2.5}, "whole number"),
    ],
)
def test_an_impossible_problem_says_why(fields, message):
    with pytest.raises(UsageError, match=message):
        Task(attention_space(**fields), hardware())


def test_a_models_config_becomes_the_baseline():
    found = baseline_from(CONFIG, {"fidelity": "HiFi4"}, hardware())
    assert (found.variant, found.params["k_chunk_size"], found.params["math_fidelity"]) == (
        "prefill",
        96,
        "HiFi4",
    )
    assert found.params["exp_approx_mode"] is True  # ttnn's default
    task = Task(attention_space(), hardware())
    assert task.recipe(task.complete(baseline_from(None, {}, task.hw))) == {
        "attention": None,
        "compute": None,
    }


@pytest.mark.parametrize(
    "fault",
    [
        {"q_chunk_size": 48},
        {"k_chunk_size": None},
        {"compute_with_storage_grid_size": (13, 10)},
        {"sub_core_grids": "a"},
    ],
)
def test_a_config_that_no_variant_makes_is_refused(fault):
    with pytest.raises(UsageError):
        baseline_from({**CONFIG, **fault}, {}, hardware())


@settings(max_examples=10)
@given(
    heads=st.sampled_from([2, 6, 8, 12]),
    grid=st.sampled_from(GRIDS),
    variant=st.sampled_from(["fused", "separate"]),
)
def test_the_two_core_ranges_never_overlap(heads, grid, variant):
    task = task_of("hgattn", grid, heads=heads)
    pool, _ = task.valid_configs([variant])
    for row in range(0, len(pool), 37):
        gemv, attention = (members(item) for item in task.recipe(pool[row]).values())
        assert not gemv & attention and len(attention) == heads and len(gemv) >= 2 * heads
        assert all(0 <= x < task.hw.grid_x and 0 <= y < task.hw.grid_y for x, y in gemv | attention)


def members(core_range_set):
    (left, top), (right, bottom) = (corner["args"] for corner in core_range_set["args"][0][0]["args"])
    return {(x, y) for x in range(left, right + 1) for y in range(top, bottom + 1)}


def test_hgattns_baseline_is_the_separate_programs_if_the_model_is_there():
    with_model, without = (
        task_of("hgattn", "12x10", found).ask("baseline") for found in (["hamer.tt_kernels"], [])
    )
    assert (with_model.variant, with_model.source) == ("separate", "declared")
    assert (without.variant, without.source) == ("library", "inferred")
