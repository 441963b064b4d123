"""Reads a model's attention as the fields of `attention_space`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from autotune.hardware import TILE
from autotune.ops.attention.choices import baseline_from
from autotune.ops.attention.problem import FIELDS, HIDDEN, attention_of
from autotune.ops.family import COMPUTE_FIELDS
from autotune.ops.recognition import Family, Reading, Spelled, Tensor, float32
from autotune.ops.sdpa import PREFILL
from autotune.space.call import COMPUTE, GRID, Untunable
from autotune.space.params import Value

_QKV = {name: f"input_tensor_{name}" for name in "qkv"}
_OPTIONS = ("attn_mask", "is_causal", "scale", "sliding_window_size", "memory_config", "program_config")
_MEMBERS = (GRID, "q_chunk_size", "k_chunk_size", "exp_approx_mode", "max_cores_per_head_batch")


def _read(call: Spelled) -> Reading:
    call.require_only([*_QKV.values(), *_OPTIONS, COMPUTE])
    tensors = {name: call.tensor(argument) for name, argument in _QKV.items()}
    q, k, v = tensors.values()
    if len(q.shape) != 4 or k.shape != v.shape or (k.shape[0], *k.shape[3:]) != (q.shape[0], q.shape[3]):
        raise Untunable("Q, K and V differ in batch or in head size")
    fields: dict[str, Any] = dict(call.sizes)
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
    baseline = baseline_from(call.config("program_config", _MEMBERS), fields, call.hw)
    # The space hides the keys in a mask's padding, which the model may fail to do.
    mask = call.call.tensors.get("attn_mask")
    repairs = bool(mask and k.shape[2] % TILE and not mask.padding <= HIDDEN / 2)
    return Reading(
        fields, baseline, _QKV, {"program_config": "attention", COMPUTE: "compute"}, departs=repairs
    )


def _respell(fields: Mapping[str, Any]) -> dict[str, Any]:
    op = attention_of(fields)
    own = {name: getattr(op, name) for name in FIELDS if name not in ("used_rows", "used_dim")}
    compute = {name: getattr(op.compute, name) for name in COMPUTE_FIELDS}
    return {**own, **compute, "scale": float32(op.scale), "mask_dtype": op.mask != "none" and op.mask_dtype}


def _mask(mask: Tensor | None, q: Tensor, k: Tensor) -> dict[str, Value]:
    if mask is None:
        return {}
    mask.require_plain("the mask")
    if mask.shape[2:] != (q.shape[2], k.shape[2]) or mask.memory != "dram":
        raise Untunable("its mask is not one of queries by keys in DRAM")
    spread = (letter if size > 1 else "1" for letter, size in zip("bh", mask.shape, strict=False))
    return {"mask": "x".join(spread), "mask_dtype": mask.dtype}


FAMILY = Family(
    builder="attention_space",
    table="attention",
    functions=(PREFILL,),
    fields=FIELDS,
    shown=("heads", "q_len", "head_dim", "causal", "q_dtype", "q_memory", "out_memory", *COMPUTE_FIELDS),
    sizes=("heads", "q_len"),
    read=_read,
    respell=_respell,
)
