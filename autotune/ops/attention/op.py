"""The `Op` of attention: a view of a prefill as the fields of `attention_space`, and knobs for the rest."""

from __future__ import annotations

import math

from autotune.hardware import TILE, Hardware, ceil_div, parse_grid, tiles
from autotune.ops.attention import calls
from autotune.ops.attention.calls import CLASS, CORES_A_HEAD, K, Q, V, decodes, most_keys
from autotune.ops.attention.problem import ARGUMENTS, FIELDS
from autotune.ops.attention.space import attention_space, baseline_from
from autotune.ops.compute import Compute
from autotune.ops.fields import config_data, float32, require_tiled, result_memory, stated
from autotune.ops.positions import START
from autotune.recipe import Data, Recipe, call
from autotune.space.call import COMPUTE, DRAM, GRID, Call, Untunable
from autotune.space.op import Knobs, Op, Params, View

CHUNKS = (32, 64, 128, 256, 512)
_STATED = ("heads", "q_len", "head_dim", "causal", "q_dtype", "q_memory", "out_memory", *Compute().fields)
_KEYWORDS = ("is_causal", "scale", "sliding_window_size", "program_config", "memory_config", COMPUTE)


def view(recorded: Call, hw: Hardware) -> View:
    if recorded.function != calls.PREFILL:
        raise Untunable("it is no plain prefill")
    inputs = require_tiled(recorded, {argument: name for name, argument in ARGUMENTS.items()})
    q, k, v = map(recorded.tensor, (Q, K, V))
    batch, heads, q_len, head_dim = q.shape
    # ttnn works its default out in float32, which can end a bit away from ours.
    scale = float32(recorded.keywords.get("scale", 1 / float32(math.sqrt(head_dim))))
    if not scale > 0 or k.shape != v.shape or (k.shape[0], k.shape[3]) != (batch, head_dim):
        raise Untunable("no field holds its scale or the shapes of its keys and values")
    fields: Data = {
        "batch": batch,
        "heads": heads,
        "kv_heads": 0 if k.shape[1] == heads else k.shape[1],
        "q_len": q_len,
        "k_len": k.shape[2],
        "head_dim": head_dim,
        "scale": 0.0 if scale == float32(head_dim**-0.5) else scale,
        "causal": bool(recorded.keywords.get("is_causal", True)),
        "window": recorded.keywords.get("sliding_window_size", 0),
        "out_memory": result_memory(recorded, DRAM, hw),
    }
    if COMPUTE in recorded.keywords:
        fields |= Compute.of(recorded.compute).fields
    for name, tensor in zip("qkv", (q, k, v), strict=True):
        fields |= {f"{name}_dtype": tensor.dtype, f"{name}_memory": str(tensor.place())}
    whole = recorded.sets_only(*_KEYWORDS)
    if mask := recorded.tensors.get("attn_mask"):
        spread = (letter if size > 1 else "1" for letter, size in zip("bh", mask.shape, strict=False))
        fields |= {"mask": "x".join(spread), "mask_dtype": mask.dtype}
        # The fields stand for a mask whose padding hides its keys, which the model's may fail to do.
        hides = k.shape[2] % TILE == 0 or mask.padding <= calls.HIDDEN / 2
        whole &= hides and (mask.shape[2:], mask.memory) == ((q_len, k.shape[2]), DRAM)
    fields = stated(FIELDS, fields, always=_STATED)
    baseline = baseline_from(config_data(recorded.keywords.get("program_config")), fields, hw)
    return View(attention_space, fields, baseline, inputs, whole=whole)


def knobs(recorded: Call, hw: Hardware) -> Knobs:
    own = recorded.members("program_config")
    grids = [tuple(own[GRID]["args"])] if own else []
    if "sub_core_grids" not in own:
        grids += [(hw.grid_x, hw.grid_y), (min(hw.grid_x, 8), min(hw.grid_y, 8)), (min(hw.grid_x, 8), 4)]
    grid = {"grid": [f"{x}x{y}" for x, y in grids if hw.has_grid(x, y)]}
    if decodes(recorded):
        # 0 lets the kernel size its chunks by the position.
        lengths = [own.get("k_chunk_size", 0), 0, *_chunks(most_keys(recorded))]
        cores = [own.get("max_cores_per_head_batch", CORES_A_HEAD), CORES_A_HEAD, 8, 4, 32]
        return {**grid, "k_chunk_size": lengths, "max_cores_per_head_batch": cores}
    found = {}
    for name, length in (
        ("q_chunk_size", recorded.tensors[Q].shape[2]),
        ("k_chunk_size", most_keys(recorded)),
    ):
        today, sizes = own.get(name, TILE), _chunks(length)
        if START in recorded.tensors:  # A chunk must divide every start, and ttnn cannot check a tensor's.
            sizes = [size for size in sizes if today % size == 0]
        found[name] = [today, *sizes]
    return {**grid, **found}


def patch(recorded: Call, params: Params) -> dict[str, Recipe]:
    members = {"q_chunk_size": 0, **recorded.members("program_config")}
    members[GRID] = call("CoreCoord", *parse_grid(params["grid"]))
    for name in ("q_chunk_size", "k_chunk_size", "max_cores_per_head_batch"):
        if name in params:
            members[name] = params[name]
    return {"program_config": call(CLASS, **members)}


def numerics(recorded: Call, params: Params) -> tuple[int, int] | None:
    """The size of the chunks of keys, and how many cores share those of one head."""
    config = recorded.members("program_config")
    if "grid" in params:
        config = patch(recorded, params)["program_config"]["kwargs"]
    if not config:
        return None
    chunk = config["k_chunk_size"]
    if not decodes(recorded):
        return chunk, 1
    heads = recorded.tensors[Q].shape[-3] * recorded.tensors[K].shape[-3]
    most = config.get("max_cores_per_head_batch", CORES_A_HEAD)
    cores = min(math.prod(config[GRID]["args"]) // heads, most)
    return chunk, max(1, min(cores, ceil_div(most_keys(recorded), chunk or TILE)))


def _chunks(length: int) -> list[int]:
    return [size for size in CHUNKS if size == TILE or ceil_div(size, TILE) < 2 * tiles(length)]


OP = Op(
    (calls.PREFILL, calls.DECODE, calls.PAGED, calls.CHUNKED, *calls.OTHERS),
    knobs,
    patch,
    calls.reference,
    view=view,
    numerics=numerics,
    inputs=calls.inputs,
    identity_inputs=calls.at_the_end,
    activations=(V, Q, K),
    launch=calls.launch,
    summary=calls.summary,
    op_codes=(
        "SDPAOperation",
        "ScaledDotProductAttention",
        "SdpaDecodeDeviceOperation",
        "ScaledDotProductAttentionDecode",
    ),
    from_profile=calls.from_profile,
)
