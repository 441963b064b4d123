"""How the fields of `attention_space` and a model's attention map onto each other."""

from __future__ import annotations

import math

from autotune.hardware import TILE, Hardware
from autotune.ops import sdpa
from autotune.ops.attention.choices import baseline_from
from autotune.ops.attention.plan import FROM_RECIPE, plan_of, recipe
from autotune.ops.attention.problem import FIELDS, arguments, attention_of
from autotune.ops.attention.space import attention_space
from autotune.ops.compute import Compute
from autotune.ops.family import Described, Family, Reading
from autotune.ops.fields import FieldValues
from autotune.ops.reading import config_data, float32, result_memory
from autotune.recipe import Data
from autotune.space.call import COMPUTE, DRAM, Call, Untunable
from autotune.space.memory import Memory
from autotune.space.params import Value


def _describe(fields: FieldValues, baseline: Data) -> Described:
    op = attention_of(fields)
    unset = {"is_causal": True, "scale": op.head_dim**-0.5, "memory_config": DRAM}
    return Described(op.call, arguments(op), FROM_RECIPE, defaults=unset)


def _read(call: Call, hw: Hardware) -> Reading:
    q, k = call.tensor(sdpa.Q), call.tensor(sdpa.K)
    batch, heads, q_len, head_dim = q.shape
    # ttnn works its default out in float32, which can end a bit away from ours.
    scale = float32(call.keywords.get("scale", 1 / float32(math.sqrt(head_dim))))
    if not scale > 0:
        raise Untunable(f"its scale is {scale}")
    fields: Data = {
        "batch": batch,
        "heads": heads,
        "kv_heads": 0 if k.shape[1] == heads else k.shape[1],
        "q_len": q_len,
        "k_len": k.shape[2],
        "head_dim": head_dim,
        "scale": 0.0 if scale == float32(head_dim**-0.5) else scale,
        "causal": bool(call.keywords.get("is_causal", True)),
        "window": call.keywords.get("sliding_window_size", 0),
        "out_memory": result_memory(call, DRAM, hw),
        **Compute.of(call.keywords.get(COMPUTE)).fields,
    }
    for name, tensor in zip("qkv", (q, k, call.tensor(sdpa.V)), strict=True):
        fields |= {f"{name}_dtype": tensor.dtype, f"{name}_memory": str(Memory.of(tensor.memory, hw.grid_x))}
    repairs = False
    if mask := call.tensors.get("attn_mask"):
        spread = (letter if size > 1 else "1" for letter, size in zip("bh", mask.shape, strict=False))
        fields |= {"mask": "x".join(spread), "mask_dtype": mask.dtype}
        # The space hides the keys in a mask's padding, which the model may fail to do.
        repairs = k.shape[2] % TILE != 0 and not mask.padding <= sdpa.HIDDEN / 2
    return Reading(fields, config_data(call.keywords.get("program_config")), departs=repairs)


def _respell(fields: FieldValues) -> dict[str, Value]:
    op = attention_of(fields)
    own = {name: getattr(op, name) for name in FIELDS if name not in ("used_rows", "used_dim")}
    mask_dtype = op.mask != "none" and op.mask_dtype
    return {**own, **op.compute.fields, "scale": float32(op.scale), "mask_dtype": mask_dtype}


FAMILY = Family(
    builder=attention_space,
    table="attention",
    functions=(sdpa.PREFILL,),
    fields=FIELDS,
    shown=("heads", "q_len", "head_dim", "causal", "q_dtype", "q_memory", "out_memory", *Compute().fields),
    sizes=("heads", "q_len"),
    recipe=lambda variant, config: recipe(plan_of(variant, config)),
    describe=_describe,
    read=_read,
    baseline_from=baseline_from,
    respell=_respell,
)
