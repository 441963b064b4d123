"""Layer norm and its spaces, without ttnn."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from spaces_simulated import task_of

from autotune.errors import UsageError
from autotune.hardware import hardware, tiles
from autotune.ops.layernorm import layernorm_space
from autotune.ops.layernorm.op import baseline_from
from autotune.space.declare import Baseline
from autotune.space.inputs import input_sets, references, tensors_of
from autotune.space.task import Task

SHARDED = {"class": "LayerNormShardedMultiCoreProgramConfig", "block_h": 1, "block_w": 4, "subblock_w": 2}


def reference_of(**fields):
    task = Task(layernorm_space(rows=40, width=100, **fields), hardware())
    drawn = tensors_of(input_sets(task.space, task.problem, {})["normal"])
    inputs = drawn.replace(**{name: tensor.double() for name, tensor in vars(drawn).items()})
    return inputs, {name: item.tensor for name, item in references(task.space, task.problem, inputs).items()}


@pytest.mark.parametrize("layout", ["tile", "row_major"])
def test_the_layer_norm_agrees_with_torch(layout):
    x, found = reference_of(residual=True, eps=0.1, weight_layout=layout)
    weight, bias = x.weight.flatten()[:100], x.bias.flatten()[:100]
    torch.testing.assert_close(
        found, {"out": torch.nn.functional.layer_norm(x.x + x.y, (100,), weight, bias, 0.1)}
    )


def test_the_rms_norm_of_a_kept_sum_agrees_with_torch():
    x, found = reference_of(op="rms_norm", weight=False, bias=False, residual=True, keep_sum=True)
    normed = torch.nn.functional.rms_norm((x.x + x.y).bfloat16().double(), (100,), eps=1e-5)
    torch.testing.assert_close(found, {"sum": x.x + x.y, "out": normed})


@pytest.mark.parametrize("grid", ["11x10", "12x10", "13x10"])
@pytest.mark.parametrize("space", ["addln", "addln_qkv"])
def test_the_baseline_is_the_models_norm(space, grid):
    task = task_of(space, grid)
    config = task.recipe(task.complete(task.ask("baseline")))["layernorm"]["kwargs"]
    assert config.pop("compute_with_storage_grid_size")["args"] == [10, 6]
    assert config == {"subblock_w": 4, "block_h": 1, "block_w": 4, "inplace": False}


def test_the_chains_matmul_is_qkvs():
    chain, qkv = (
        task.recipe(task.complete(task.ask("baseline")))
        for task in (task_of(name, "12x10") for name in ("addln_qkv", "qkv"))
    )
    assert (chain["matmul"], chain["compute"]) == (qkv["matmul"], qkv["compute"])


def test_a_reshard_is_named_and_adds_to_the_estimate():
    moved, held = task_of("addln", "12x10"), task_of("addln", "12x10", in_memory="block:8x6")
    candidate = moved.complete(Baseline("sharded", {"grid_x": 8, "grid_y": 6}))
    assert "block:8x6" in moved.rewrite(candidate, moved.complete(moved.ask("baseline"))).sentences[0]
    assert moved.estimate(candidate) > held.estimate(candidate) + moved.hw.op_gap_us


def test_addlns_forms_are_separate_entries():
    forms = [{}, {"residual": False}, {"out_memory": "width:8"}, {"residual": False, "out_memory": "width:8"}]
    assert len({task_of("addln", "12x10", **form).entry for form in forms}) == 4


@settings(max_examples=25)
@given(
    batch=st.integers(1, 2),
    rows=st.integers(1, 160),
    width=st.integers(1, 2000),
    in_memory=st.sampled_from(["dram", "l1", "block"]),
    grid=st.sampled_from(["11x10", "12x10", "13x10"]),
)
def test_shards_cover_the_tensor_and_only_the_models_layout_is_drop_in(grid, **fields):
    task = Task(
        layernorm_space(**fields),
        hardware(grid=grid),
        {"math_fidelity": ["default"], "legacy_rsqrt": [False]},
    )
    pool, _ = task.valid_configs(task.space.variants)
    drop_in = task.drop_in(pool)
    assert drop_in.sum() > 1
    for row in range(len(pool)):
        c, recipe = task.config(pool[row]), task.recipe(pool[row])
        assert drop_in[row] == ("in_memory" not in recipe)
        if pool[row].variant == "sharded":
            across, down = (c.grid_y, c.grid_x) if c.column_major else (c.grid_x, c.grid_y)
            across, down = (across * down, 1) if c.sharding == "width" else (across, down)
            assert down * c.block_h == c.batch * tiles(c.rows)
            assert (across - 1) * c.block_w < tiles(c.width) <= across * c.block_w
            assert c.block_w % c.subblock_w == 0 and c.subblock_w <= 4
            assert c.grid_x <= task.hw.grid_x and c.grid_y <= task.hw.grid_y


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"in_memory": "height:6"}, "block or width shards"),
        ({"in_memory": "width:20"}, "rectangle"),
        ({"in_memory": "block:14x6"}, "more cores"),
        ({"out_memory": "block:10x6:32x32"}, "do not cover"),
        ({"inplace": True}, "sharded input"),
        ({"rows": 1 << 18, "in_memory": "l1"}, "L1"),
        ({"eps": -1.0}, "eps"),
    ],
)
def test_an_impossible_problem_says_why(fields, message):
    with pytest.raises(UsageError, match=message):
        Task(layernorm_space(**fields), hardware())


def test_a_models_config_becomes_the_baseline():
    task = Task(layernorm_space(in_memory="block:10x6"), hardware())
    found = task.complete(baseline_from({**SHARDED, "legacy_rsqrt": True}, task.fields, task.hw))
    assert [found.params[name] for name in ("grid_x", "grid_y", "subblock_w", "legacy_rsqrt")] == [
        10,
        6,
        2,
        True,
    ]
    assert task.recipe(task.complete(baseline_from(None, task.fields, task.hw))) == {
        "layernorm": None,
        "compute": None,
    }


@pytest.mark.parametrize(
    "fault",
    [
        {"block_w": 8},
        {"subblock_w": 3},
        {"block_h": None},
        {"inplace": True},
        {"use_welford": True},
        {"class": "Other"},
    ],
)
def test_a_config_that_no_variant_makes_is_refused(fault):
    with pytest.raises(UsageError):
        baseline_from({**SHARDED, **fault}, {"in_memory": "block:10x6"}, hardware())
