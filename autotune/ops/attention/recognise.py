"""Recognises a model's attention, as `autotune.model.calls.Family` describes."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from autotune.hardware import Hardware
from autotune.model.calls import COMPUTE, Call, Kernel, Tensor, Untunable, essentials, float32, refuse_others
from autotune.ops.attention.choices import baseline_from
from autotune.ops.attention.problem import FIELDS, attention_of
from autotune.ops.family import COMPUTE_FIELDS, GRID
from autotune.recipe import Data, build
from autotune.space.params import Value

PREFILL = "transformer.scaled_dot_product_attention"
_QKV = {name: f"input_tensor_{name}" for name in "qkv"}

BUILDER, TABLE = "attention_space", "attention"
ACTIVATIONS = tuple(_QKV.values())
FUNCTIONS = {PREFILL: ACTIVATIONS, f"{PREFILL}_decode": ACTIVATIONS}
OP_CODES = ("SDPAOperation", "ScaledDotProductAttention")

_OPTIONS = ("attn_mask", "is_causal", "scale", "sliding_window_size", "memory_config", "program_config")
_MEMBERS = ("class", GRID, "q_chunk_size", "k_chunk_size", "exp_approx_mode", "max_cores_per_head_batch")


def from_profile(row: Call) -> Call:
    roles = dict(zip("0123", (*ACTIVATIONS, "attn_mask"), strict=True))
    tensors = {roles.get(index, f"input {index}"): tensor for index, tensor in row.tensors.items()}
    return Call(PREFILL, tensors, row.profiled_options(), row.profiled_result())


def summary(call: Call) -> dict[str, Value]:
    if call.function != PREFILL or not {_QKV["q"], _QKV["k"]} <= call.tensors.keys():
        return {"op": "sdpa" if call.function == PREFILL else "sdpa_decode"}
    (batch, heads, q_len, head_dim), keys = (
        (1, 1, 1, 1, *call.tensors[_QKV[name]].shape)[-4:] for name in "qk"
    )
    return {
        "op": "sdpa",
        "batch": batch,
        "heads": heads,
        "q_len": q_len,
        "k_len": keys[2],
        "head_dim": head_dim,
    }


def recognise(call: Call, hw: Hardware) -> Kernel:
    if call.function != PREFILL:
        raise Untunable("no space has decode as its baseline")
    call.require_only([*ACTIVATIONS, *_OPTIONS, COMPUTE])
    tensors = {name: call.tensor(argument) for name, argument in _QKV.items()}
    q, k, v = tensors.values()
    if len(q.shape) != 4 or k.shape != v.shape or (k.shape[0], *k.shape[3:]) != (q.shape[0], q.shape[3]):
        raise Untunable("Q, K and V differ in batch or in head size")
    fields: dict[str, Any] = {name: size for name, size in summary(call).items() if name != "op"}
    for name, tensor in tensors.items():
        tensor.require_plain(name.upper())
        fields |= {f"{name}_dtype": tensor.dtype, f"{name}_memory": tensor.memory}
    out_memory = call.result.memory if call.result else call.options.get("memory_config", "dram")
    # ttnn works its default out in float32, which can end a bit away from ours.
    scale = call.options.get("scale", 1 / float32(math.sqrt(q.shape[3])))
    if not scale > 0:
        raise Untunable(f"its scale is {scale}")
    fields |= {
        "kv_heads": 0 if k.shape[1] == q.shape[1] else k.shape[1],
        "scale": 0.0 if float32(scale) == float32(q.shape[3] ** -0.5) else float32(scale),
        "causal": bool(call.options.get("is_causal", True)),
        "window": call.options.get("sliding_window_size", 0),
        "out_memory": Tensor(q.shape, q.dtype, "tile", out_memory).placement("the result"),
        **_mask(call.tensors.get("attn_mask"), q, k),
        **call.compute(),
    }
    config = call.config("program_config")
    refuse_others(config or {}, _MEMBERS, "its program config sets")
    always = ("heads", "q_len", "head_dim", "causal", "q_dtype", "q_memory", "out_memory", *COMPUTE_FIELDS)
    return Kernel(
        summary(call), essentials(fields, FIELDS, always), baseline_from(config, fields, hw), (), _QKV
    )


def comparable(fields: Mapping[str, Any], hw: Hardware) -> dict[str, Any] | None:
    if not {"heads", "q_len"} <= fields.keys() <= FIELDS.keys():
        return None
    op = attention_of({**fields, "hw": hw})
    own = {name: getattr(op, name) for name in FIELDS if name not in ("used_rows", "used_dim")}
    compute = {name: getattr(op.compute, name) for name in COMPUTE_FIELDS}
    return {**own, **compute, "scale": float32(op.scale), "mask_dtype": op.mask != "none" and op.mask_dtype}


def chose_itself(kernel: Kernel) -> bool:
    return False


def keywords(call: Call, kernel: Kernel, recipe: Data, device: Any, hw: Hardware) -> dict[str, Any]:
    return {"program_config": build(recipe[TABLE])}


def _mask(mask: Tensor | None, q: Tensor, k: Tensor) -> dict[str, Value]:
    if mask is None:
        return {}
    mask.require_plain("the mask")
    if mask.shape[2:] != (q.shape[2], k.shape[2]) or mask.memory != "dram":
        raise Untunable("its mask is not one of queries by keys in DRAM")
    spread = (letter if size > 1 else "1" for letter, size in zip("bh", mask.shape, strict=False))
    return {"mask": "x".join(spread), "mask_dtype": mask.dtype}
