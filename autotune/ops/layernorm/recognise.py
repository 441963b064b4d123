"""How the fields of `layernorm_space` and a model's layer or RMS norm map onto each other."""

from __future__ import annotations

from dataclasses import replace

from autotune.hardware import TILE, Hardware
from autotune.ops import norm
from autotune.ops.compute import Compute
from autotune.ops.family import Described, Family, Reading
from autotune.ops.fields import FieldValues
from autotune.ops.layernorm.choices import baseline_from
from autotune.ops.layernorm.plan import FROM_RECIPE, as_held, plan_of, recipe
from autotune.ops.layernorm.problem import FIELDS, arguments, norm_of
from autotune.ops.layernorm.space import layernorm_space
from autotune.ops.reading import config_data, float32, result_memory
from autotune.recipe import Data
from autotune.space.call import COMPUTE, GRID, Call
from autotune.space.memory import SHARDINGS, Memory, sharded
from autotune.space.params import Value


def _describe(fields: FieldValues, baseline: Data) -> Described:
    """The norm alone, without an add before it or a move after it."""
    op = norm_of(fields)
    call = replace(op, out_memory=str(as_held(op).written)).call
    held = op.source.recipe(op.hw.grid_x)
    spellings = {"memory_config": [held, sharded(op.source.kind)]} if op.source.sharded else {}
    unset = {"epsilon": norm.DEFAULT_EPSILON, "memory_config": held}
    return Described(call, arguments(op), FROM_RECIPE, spellings=spellings, defaults=unset)


def _read(call: Call, hw: Hardware) -> Reading:
    x, y = call.tensor(norm.X), call.tensors.get(norm.RESIDUAL)
    config = config_data(call.keywords.get("program_config"))
    held, written = str(Memory.of(x.memory, hw.grid_x)), result_memory(call, x.memory, hw)
    inferred: tuple[str, ...] = ()
    if config and GRID in config and held in SHARDINGS:  # A profile gives only the kind of the shards.
        (across, down), height, width = config[GRID], config["block_h"] * TILE, config["block_w"] * TILE
        held = written if written.startswith(f"{held}:") else f"{held}:{across}x{down}:{height}x{width}"
        inferred = ("in_memory",)
    inplace = bool(config and config.get("inplace"))
    fields: Data = {
        **norm.summary(call),
        "eps": float32(call.keywords.get("epsilon", norm.DEFAULT_EPSILON)),
        "weight": "weight" in call.tensors,
        "bias": "bias" in call.tensors,
        "residual": y is not None,
        "residual_dtype": y.dtype if y and y.dtype != x.dtype else "same",
        "inplace": inplace,
        "in_dtype": x.dtype,
        "in_memory": held,
        "out_memory": "same" if inplace or written in (held, held.partition(":")[0]) else written,
        **Compute.of(call.keywords.get(COMPUTE)).fields,
    }
    if weight := call.tensors.get("weight") or call.tensors.get("bias"):
        fields["weight_dtype"], fields["weight_layout"] = weight.dtype, weight.layout
        fields["weight_memory"] = str(Memory.of(weight.memory, hw.grid_x))
    moves_result = ":" in held and fields["out_memory"] != "same"
    return Reading(fields, config, inferred, moves_result)


def _respell(fields: FieldValues) -> dict[str, Value]:
    """Where a space keeps the sum, its norm is a call without a residual."""
    op = norm_of(fields)
    return {
        **{name: getattr(op, name) for name in FIELDS if name != "keep_sum"},
        **op.compute.fields,
        "eps": float32(op.eps),
        "residual": op.fuses_residual,
        "residual_dtype": op.fuses_residual and op.residual_dtype,
        "in_memory": str(op.source),
        "out_memory": str(op.target),
    }


FAMILY = Family(
    builder=layernorm_space,
    table="layernorm",
    functions=norm.OP.functions,
    fields=FIELDS,
    shown=("op", "rows", "width", "eps", "weight", "bias", "in_dtype", "in_memory", *Compute().fields),
    sizes=("rows", "width", "eps"),
    recipe=lambda variant, config: recipe(plan_of(variant, config)),
    describe=_describe,
    read=_read,
    baseline_from=baseline_from,
    respell=_respell,
)
