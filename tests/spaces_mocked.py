"""Puts configs to ttnn's own checks on the mock device, and records how the model's kernels are called."""

import json
import random

import torch
import ttnn
from hamer import tt_kernels
from spaces_simulated import task_of, upload

from autotune.ops.attention import op as attention
from autotune.ops.attention import problem as attention_plan
from autotune.ops.fields import plain_config
from autotune.ops.layernorm import op as layernorm
from autotune.recipe import build
from autotune.space.declare import Baseline
from autotune.space.inputs import input_sets, tensors_of
from autotune.space.params import Config

GRID = "12x10"
SAMPLES = 25  # of each variant
PROBLEMS = [
    ("head_sdpa", {}),
    ("vit_sdpa", {}),
    ("sdpa", {"heads": 4, "kv_heads": 1, "q_len": 1000, "causal": True, "k_dtype": "bfloat8_b"}),
    ("sdpa", {"batch": 2, "heads": 2, "q_len": 600, "k_len": 832, "mask": "bx1", "fidelity": "HiFi3"}),
    ("sdpa", {"batch": 3, "heads": 6, "kv_heads": 2, "q_len": 1, "k_len": 1024, "head_dim": 128}),
    ("addln", {}),
    ("addln", {"residual": False, "out_memory": "width:8"}),
    ("addln", {"op": "rms_norm", "rows": 32, "width": 2048, "keep_sum": False, "in_memory": "width:8x4"}),
    ("addln", {"batch": 3, "rows": 100, "width": 1000, "in_memory": "dram", "weight_layout": "tile"}),
    ("addln", {"keep_sum": False, "inplace": True, "in_memory": "block:6x10:col", "out_memory": "same"}),
    ("addln_qkv", {"n": 1280}),
    ("hgattn", {}),
]


def inputs_of(device, task):
    inputs = input_sets(task.space, task.problem, {})["normal"]
    return Config(**{key: upload(device, item) for key, item in inputs.items()}, host=tensors_of(inputs))


def dry_run(device, task, inputs, candidate):
    """The circular buffers' bytes. ttnn checks the call, and compiles and runs nothing."""
    call = task.variant(candidate.variant).setup(device, inputs, task.config(candidate))
    ttnn.graph.begin_graph_capture(ttnn.graph.RunMode.NO_DISPATCH)
    try:
        call()
    finally:
        graph = ttnn.graph.end_graph_capture()
        device.clear_program_cache()
    usage = ttnn.graph.extract_resource_usage_per_core(graph)
    return max(usage.peak_cb, getattr(usage, "peak_dataflow_buffer", 0))


def recovered(task, candidate):
    """The config as `baseline_from` reads it back from its real ttnn object, if it can be a model's call."""
    recipe = task.recipe(candidate)
    tables = recipe.keys() & {"attention", "layernorm", "matmul"}
    if (
        len(tables) != 1
        or "matmul" in tables
        or task.rewrite(candidate, task.complete(task.ask("baseline"))).sentences
    ):
        return None
    if "layernorm" in tables and "in_memory" in recipe:  # a baseline that moves its input is no single call
        return None
    choices = attention if "attention" in tables else layernorm
    config = build(recipe[tables.pop()])
    if candidate.params.get("legacy_rsqrt") and not config.legacy_rsqrt:  # ttnn 0.81 ignores it
        return None
    plain = plain_config(config)
    return task.complete(choices.baseline_from(plain, task.fields, task.hw)) == candidate


def sampled(device, space, fields):
    task = task_of(space, GRID, **fields)
    inputs, (pool, _) = inputs_of(device, task), task.valid_configs(task.space.variants)
    drop_in = task.drop_in(pool).nonzero()[0].tolist()
    groups = [pool.where(variant=name).nonzero()[0].tolist() for name in task.space.variants]
    for rows in (*groups, drop_in):
        for row in random.Random(0).sample(rows, min(len(rows), SAMPLES)):
            candidate = pool[row]
            seen = {"config": f"{space} {fields} {candidate}", "variant": candidate.variant, "error": None}
            try:
                seen["buffers"] = dry_run(device, task, inputs, candidate)
            except RuntimeError as error:
                seen["error"] = str(error)[:400]
            if candidate.variant == "prefill":
                seen["counted"] = attention_plan.plan_of("prefill", task.config(candidate)).buffer_bytes()
            yield {**seen, "recovered": recovered(task, candidate)}


def shown(value):
    if isinstance(value, ttnn.Tensor):
        config = value.memory_config()
        place = config.memory_layout.name if config.is_sharded() else config.buffer_type.name
        return f"{list(value.shape)} {value.dtype.name} {place}"
    if isinstance(value, torch.Tensor):
        return f"{list(value.shape)} {value.dtype}"
    if isinstance(value, ttnn.CoreRangeSet):
        return [[span.start.x, span.start.y, span.end.x, span.end.y] for span in value.ranges()]
    if isinstance(value, ttnn.MemoryConfig):
        return [value.memory_layout.name, shown(value.shard_spec.grid), list(value.shard_spec.shape)]
    if isinstance(value, ttnn.DataType):
        return value.name
    if isinstance(value, tuple):
        return [shown(item) for item in value]
    return value if value is None or isinstance(value, int | float) else type(value).__name__


def kernel_calls(device):
    calls = []

    def recording(name, kernel):
        def record(*args, **kwargs):
            calls.append([name, shown(args), {key: shown(item) for key, item in kwargs.items()}])
            return kernel(*args, **kwargs)

        return record

    for name in ("addln_constants", "add_layernorm", "CmmWeight", "hgemv", "hattn2"):
        setattr(tt_kernels, name, recording(name, getattr(tt_kernels, name)))
    for case, (space, fields, *config) in {
        "addln": ("addln", {}, "add_layernorm"),
        "no residual": ("addln", {"residual": False}, "add_layernorm"),
        "width": ("addln", {"out_memory": "width:8"}, "add_layernorm"),
        "chain": ("addln_qkv", {}, "add_layernorm", {"in0_block_w": 10}),
        "chain, width": ("addln_qkv", {}, "add_layernorm", {"in0_block_w": 5, "shard_in": True}),
        "separate": ("hgattn", {}, "separate"),
        "fused": ("hgattn", {}, "fused"),
    }.items():
        task = task_of(space, GRID, **fields)
        dry_run(device, task, inputs_of(device, task), task.complete(Baseline(*config)))
        yield case, calls.copy()
        calls.clear()


if __name__ == "__main__":
    opened = ttnn.open_device(device_id=0)
    configs = [seen for problem in PROBLEMS for seen in sampled(opened, *problem)]
    with open("seen.json", "w") as file:
        json.dump({"configs": configs, "calls": dict(kernel_calls(opened))}, file)
    ttnn.close_device(opened)
