"""Reads a model's layer or RMS norm as the fields of `layernorm_space`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from autotune.hardware import TILE
from autotune.ops.family import COMPUTE_FIELDS
from autotune.ops.layernorm.choices import baseline_from
from autotune.ops.layernorm.plan import LEGACY, as_held
from autotune.ops.layernorm.problem import FIELDS, norm_of
from autotune.ops.linear.problem import spell
from autotune.ops.norm import DEFAULT_EPSILON, RESIDUAL, X
from autotune.ops.recognition import Family, Reading, Spelled, Tensor, float32
from autotune.space.call import COMPUTE, GRID, Untunable
from autotune.space.params import Value

_INPUTS = {"x": X, "y": RESIDUAL, "weight": "weight", "bias": "bias"}
_MEMBERS = (GRID, "subblock_w", "block_h", "block_w", "inplace", *LEGACY)


def _read(call: Spelled) -> Reading:
    call.require_only([*_INPUTS.values(), "epsilon", "memory_config", "program_config", COMPUTE])
    x, y, config = call.tensor(X), call.tensors.get(RESIDUAL), call.config("program_config", _MEMBERS)
    x.require_plain("the input")
    if call.result and call.result.dtype != x.dtype:
        raise Untunable("it changes the dtype")
    if y and replace(y, dtype=x.dtype) != x:
        raise Untunable("its residual differs from its input in shape or layout")

    written = call.result.memory if call.result else call.options.get("memory_config", x.memory)
    inferred = ("in_memory",) if config and GRID in config and x.memory in ("block", "width") else ()
    if config and inferred:  # A profile gives only the kind of an input's sharding.
        own = "{}:{}x{}:{}x{}".format(
            x.memory, *config[GRID], config["block_h"] * TILE, config["block_w"] * TILE
        )
        x = replace(x, memory=written if written.startswith(f"{x.memory}:") else own)
    same = written in (x.memory, x.memory.partition(":")[0]) or bool(config and config.get("inplace"))
    fields: dict[str, Any] = {
        "op": call.function,
        **call.sizes,
        "eps": float32(call.options.get("epsilon", DEFAULT_EPSILON)),
        "residual": y is not None,
        "residual_dtype": y.dtype if y and y.dtype != x.dtype else "same",
        "inplace": bool(config and config.get("inplace")),
        "in_dtype": x.dtype,
        "in_memory": x.placement("the input"),
        "out_memory": "same" if same else replace(x, memory=written).placement("the result"),
        **_affine(call.tensors.get("weight"), call.tensors.get("bias")),
        **call.compute(),
    }
    baseline, op = baseline_from(config, fields, call.hw), norm_of({**fields, "hw": call.hw})
    inputs = {name: argument for name, argument in _INPUTS.items() if argument in call.tensors}
    from_recipe = {"program_config": "layernorm", COMPUTE: "compute"}
    return Reading(fields, baseline, inputs, from_recipe, {}, inferred, as_held(op).written != op.target)


def _respell(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Where a space keeps the sum, its norm is a call without a residual."""
    op = norm_of(fields)
    return {
        **{name: getattr(op, name) for name in FIELDS if name != "keep_sum"},
        **{name: getattr(op.compute, name) for name in COMPUTE_FIELDS},
        "eps": float32(op.eps),
        "residual": op.fuses_residual,
        "residual_dtype": op.fuses_residual and op.residual_dtype,
        "in_memory": spell(op.source),
        "out_memory": spell(op.target),
    }


def _affine(weight: Tensor | None, bias: Tensor | None) -> dict[str, Value]:
    fields: dict[str, Value] = {"weight": weight is not None, "bias": bias is not None}
    held = {(item.dtype, item.memory, item.layout) for item in (weight, bias) if item}
    if len(held) > 1:
        raise Untunable("its weight and bias differ in dtype or layout")
    for dtype, memory, layout in held:
        fields |= {"weight_dtype": dtype, "weight_memory": memory, "weight_layout": layout}
    return fields


FAMILY = Family(
    builder="layernorm_space",
    table="layernorm",
    functions=("layer_norm", "rms_norm"),
    fields=FIELDS,
    shown=("op", "rows", "width", "eps", "weight", "bias", "in_dtype", "in_memory", *COMPUTE_FIELDS),
    sizes=("rows", "width", "eps"),
    read=_read,
    respell=_respell,
)
