"""On ttnn's mock device: do a viewed call, its baseline and its rewritten form make the same programs?

Prints a JSON line for each call. Nothing is compiled or run.
"""

import functools
import itertools
import json
from dataclasses import replace

import torch
import ttnn

from autotune.device.worker.tensors import DeviceInputs
from autotune.hardware import hardware
from autotune.lookup import Lookup, chip_of, key_of
from autotune.model.intercept import Observer, spec_of
from autotune.ops.call_spaces import call_space, op_of, read_view
from autotune.rewriter import rewriter
from autotune.space.call import Untunable
from autotune.space.inputs import input_sets
from autotune.space.task import Task

device = ttnn.open_device(device_id=0)
observer, graph = Observer(ttnn), ttnn._ttnn.graph
L1, BF8 = ttnn.L1_MEMORY_CONFIG, ttnn.bfloat8_b
HIFI = ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.HiFi3, fp32_dest_acc_en=True)


HAND_WRITTEN = []  # for each call, the entry of a space with its fields


def t(*shape, dtype=ttnn.bfloat16, at=ttnn.DRAM_MEMORY_CONFIG, layout=ttnn.TILE_LAYOUT):
    return ttnn.from_torch(torch.zeros(shape), dtype=dtype, layout=layout, device=device, memory_config=at)


def shards(shape, x, y, kind, order="ROW_MAJOR"):
    strategy, orientation = getattr(ttnn.ShardStrategy, kind), getattr(ttnn.ShardOrientation, order)
    return ttnn.create_sharded_memory_config(shape, ttnn.CoreGrid(x=x, y=y), strategy, orientation)


def blocks(x, y, m, n, **more):
    sizes = {"in0_block_w": 2, "out_subblock_h": 1, "out_subblock_w": 1, "per_core_M": m, "per_core_N": n}
    return {"compute_with_storage_grid_size": (x, y), **sizes, **more}


def two_d(*sizes, turned=False, fused=None):
    return ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
        **blocks(*sizes, transpose_mcast=turned, fused_activation=fused)
    )


def one_d(*sizes, in0):
    return ttnn.MatmulMultiCoreReuseMultiCast1DProgramConfig(**blocks(*sizes, fuse_batch=True, mcast_in0=in0))


def calls():
    x, w, bias = t(64, 128), t(128, 256), t(1, 256)
    for a, b in itertools.product([ttnn.bfloat16, ttnn.float32, BF8], repeat=2):
        yield "matmul", (t(64, 128, dtype=a), t(128, 256, dtype=b)), {}
        yield "linear", (t(64, 128, dtype=a), t(128, 256, dtype=b)), {"program_config": two_d(4, 2, 1, 2)}
    for keywords in (
        {"dtype": ttnn.float32},
        {"bias": bias, "memory_config": L1, "activation": "gelu_approx"},
        {"bias": t(256, dtype=BF8), "core_grid": ttnn.CoreGrid(x=4, y=2), "activation": "silu"},
        {"program_config": two_d(4, 2, 1, 2), "activation": "relu", "compute_kernel_config": HIFI},
        {"program_config": two_d(4, 2, 1, 2, fused=ttnn.UnaryWithParam(ttnn.UnaryOpType.GELU, 1.0))},
        {"program_config": two_d(8, 4, 1, 2), "memory_config": ttnn.L1_BLOCK_SHARDED_MEMORY_CONFIG},
        {
            "program_config": two_d(2, 4, 1, 2, turned=True),
            "memory_config": ttnn.L1_BLOCK_SHARDED_MEMORY_CONFIG,
        },
        {"program_config": two_d(4, 2, 1, 4), "memory_config": shards((64, 256), 4, 2, "BLOCK")},
        {"program_config": one_d(4, 2, 2, 1, in0=True), "memory_config": ttnn.L1_WIDTH_SHARDED_MEMORY_CONFIG},
        {
            "program_config": one_d(4, 2, 1, 8, in0=False),
            "memory_config": ttnn.L1_HEIGHT_SHARDED_MEMORY_CONFIG,
        },
    ):
        yield "linear", (x, w), keywords
    yield (
        "linear",
        (t(64, 128, at=shards((64, 128), 2, 2, "BLOCK")), w),
        {"program_config": two_d(2, 2, 1, 4)},
    )
    yield "linear", (t(2, 3, 50, 128, at=L1), w), {"bias": bias}
    yield "matmul", (t(2, 2, 64, 128), t(2, 2, 128, 64)), {}
    reuse = ttnn.MatmulMultiCoreReuseProgramConfig(**blocks(2, 2, 2, 2))
    yield "matmul", (t(4, 64, 128), t(4, 128, 64)), {"program_config": reuse}
    yield "experimental.minimal_matmul", (t(64, 128, at=L1), w), {"bias_tensor": bias}

    q, kv = t(2, 4, 64, 96), t(2, 2, 64, 96, dtype=BF8)
    chunks = ttnn.SDPAProgramConfig(compute_with_storage_grid_size=(4, 4), q_chunk_size=64, k_chunk_size=32)
    for keywords in (
        {"scale": 0.1},
        {"is_causal": False, "scale": 0.1, "attn_mask": t(1, 4, 64, 64), "memory_config": L1},
        {"program_config": chunks, "scale": 0.1, "compute_kernel_config": HIFI, "sliding_window_size": 32},
    ):
        yield "transformer.scaled_dot_product_attention", (q, kv, kv), keywords

    sharded, row = t(64, 128, at=shards((64, 128), 2, 2, "BLOCK")), t(1, 128)
    norm = ttnn.LayerNormShardedMultiCoreProgramConfig(
        compute_with_storage_grid_size=(2, 2), subblock_w=1, block_h=1, block_w=2, inplace=False
    )
    yield "layer_norm", (x,), {}
    yield "layer_norm", (x,), {"weight": row, "bias": row, "residual_input_tensor": x, "memory_config": L1}
    yield (
        "rms_norm",
        (t(64, 128, at=L1),),
        {"weight": t(1, 1, 4, 32, layout=ttnn.ROW_MAJOR_LAYOUT), "epsilon": 1e-6},
    )
    yield "layer_norm", (sharded,), {"program_config": norm, "compute_kernel_config": HIFI}
    yield "layer_norm", (sharded,), {"weight": row}


def programs(call):
    """Each device op with its compute config and circular buffers, and the result."""
    graph.begin_graph_capture(graph.RunMode.NO_DISPATCH)
    try:
        result = call()
    finally:
        nodes = graph.end_graph_capture()
    result = result[-1] if isinstance(result, list) else result
    found = []
    for node in nodes:
        if node["node_type"] == "function_start" and node["params"]["name"].endswith("Operation"):
            compute = node["arguments"][0].partition("ComputeKernelConfig")[2].partition(")")[0]
            found.append([node["params"]["name"], compute])
        elif node["node_type"].endswith("_buffer_allocate"):
            found.append([node["params"]["size"], node["params"]["core_range_set"]])
    return [
        *found,
        str(result.dtype),
        str(result.memory_config().shard_spec),
        str(result.memory_config().buffer_type),
    ], result


def check(name, args, keywords):
    function = eval(f"ttnn.{name}")
    observer.intercept(print, [name]).close()  # reads its parameters
    arguments = observer.named(name, args, keywords)
    call, hw = observer.call(name, arguments), hardware(*chip_of(arguments))
    model, result = programs(lambda: function(*args, **keywords))
    recorded = replace(call, outputs=(spec_of(result),))
    view = read_view(op_of(call), recorded, hw)
    task, of_fields = Task(call_space(recorded, arch=hw.arch, grid=hw.grid), hw), Task(view.space(), hw)

    def of(candidate, task=task):
        inputs = DeviceInputs(device, {"normal": input_sets(task.space, task.problem, {})["normal"]}, hw, 0)
        setup = task.variant(candidate.variant).setup
        return programs(setup(device, inputs.given("normal"), task.config(candidate)))[0]

    baseline = task.complete(view.baseline)
    pool, _ = task.valid_configs(task.space.variants)
    drop_ins = {item.variant: item for item in pool.subset(task.drop_in(pool))}
    rewrites = []
    for candidate, source in itertools.product(drop_ins.values(), (task, of_fields)):
        if (rewrite := source.rewrite(candidate, baseline)).drop_in:
            run = rewriter(ttnn, rewrite.as_data(), call.positional)
            rewritten, _ = programs(functools.partial(run, function, args, keywords))
            rewrites.append([rewritten, of(candidate, source)])
    foreseen = [
        json.dumps([item.fields, item.baseline.params]) for item in (read_view(op_of(call), call, hw), view)
    ]
    by_hand = {
        "name": foreseen[1],
        "grid": hw.grid,
        "patterns": of_fields.patterns(baseline, guessed=False),
        "provenance": {"arch": hw.arch, "latency_source": "measured"},
        "drop_in": {"rewrite": {}},
    }
    HAND_WRITTEN.append((by_hand, key_of(name, arguments), chip_of(arguments)))
    baselines = [[model, of(baseline, source)] for source in (task, of_fields)]
    return {"baselines": baselines, "foreseen": foreseen, "rewrites": rewrites}


for name, args, keywords in calls():
    try:
        report = check(name, args, keywords)
    except (Untunable, RuntimeError) as error:
        report = {"error": str(error)[:400]}
    print("\nCALL", json.dumps({"call": f"{name} {keywords.keys()}", **report}), flush=True)

for own, key, chip in HAND_WRITTEN:
    found = [entry["name"] for entry, _, _ in HAND_WRITTEN if Lookup([entry]).find(key, chip)]
    print("\nFOUND", json.dumps([own["name"], sorted(set(found))]))
