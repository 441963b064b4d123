"""Recognises a model's layer and RMS norms, as `autotune.model.calls.Family` describes."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from autotune.hardware import TILE, Hardware
from autotune.model.calls import COMPUTE, Call, Kernel, Tensor, Untunable, essentials, float32, refuse_others
from autotune.ops.family import COMPUTE_FIELDS, GRID
from autotune.ops.layernorm.choices import baseline_from
from autotune.ops.layernorm.plan import LEGACY
from autotune.ops.layernorm.problem import FIELDS, norm_of
from autotune.ops.linear.problem import spell
from autotune.recipe import Data, build
from autotune.space.params import Value

X, RESIDUAL = "input_tensor", "residual_input_tensor"

BUILDER, TABLE = "layernorm_space", "layernorm"
FUNCTIONS = {"layer_norm": (X,), "rms_norm": (X,)}
ACTIVATIONS = (X, RESIDUAL)
OP_CODES = ("LayerNorm", "LayerNormDeviceOperation")

_DEFAULT_EPS = 1e-12
_OPTIONS = ("weight", "bias", "epsilon", "memory_config", "program_config", COMPUTE)
_MEMBERS = ("class", GRID, "subblock_w", "block_h", "block_w", "inplace", *LEGACY)


def from_profile(row: Call) -> Call:
    options = row.profiled_options()
    options["epsilon"] = options.pop("eps", _DEFAULT_EPS)
    function = "rms_norm" if options.pop("norm_type", None) == "RMSNORM" else "layer_norm"
    if options.get("distributed_norm_stage") == "NOT_DISTRIBUTED":
        del options["distributed_norm_stage"]
    # The profiler closes the gaps that absent tensors leave. A weight can be one tile high.
    x, *others = row.tensors.values()
    like_x = bool(others) and (others[0].shape, others[0].memory) == (x.shape, x.memory)
    tall = math.prod(x.shape[:-1]) > TILE
    residual = bool(others) and others[0].shape == x.shape and (tall or len(others) > 2)
    residual = residual or (like_x and x.memory not in ("dram", "l1"))
    roles = [X, *[RESIDUAL] * residual, "weight", "bias", *(f"input {index}" for index in row.tensors)]
    return Call(function, dict(zip(roles, (x, *others), strict=False)), options, row.profiled_result())


def summary(call: Call) -> dict[str, Value]:
    if X not in call.tensors:
        return {"op": call.function}
    *batch, rows, width = (1, 1, *call.tensors[X].shape)
    return {"op": call.function, "batch": math.prod(batch), "rows": rows, "width": width}


def recognise(call: Call, hw: Hardware) -> Kernel:
    call.require_only([*ACTIVATIONS, *_OPTIONS])
    x, y, config = call.tensor(X), call.tensors.get(RESIDUAL), call.config("program_config")
    refuse_others(config or {}, _MEMBERS, "its program config sets")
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
        **summary(call),
        "eps": float32(call.options.get("epsilon", _DEFAULT_EPS)),
        "residual": y is not None,
        "residual_dtype": y.dtype if y and y.dtype != x.dtype else "same",
        "inplace": bool(config and config.get("inplace")),
        "in_dtype": x.dtype,
        "in_memory": x.placement("the input"),
        "out_memory": "same" if same else replace(x, memory=written).placement("the result"),
        **_affine(call.tensors.get("weight"), call.tensors.get("bias")),
        **call.compute(),
    }
    always = ("op", "rows", "width", "eps", "weight", "bias", "in_dtype", "in_memory", *COMPUTE_FIELDS)
    kept, baseline = essentials(fields, FIELDS, always), baseline_from(config, fields, hw)
    return Kernel(summary(call), kept, baseline, inferred, {"x": X, **({"y": RESIDUAL} if y else {})})


def comparable(fields: Mapping[str, Any], hw: Hardware) -> dict[str, Any] | None:
    """Where a space keeps the sum, its norm is a call without a residual."""
    if not {"rows", "width", "eps"} <= fields.keys() <= FIELDS.keys():
        return None
    op = norm_of({**fields, "hw": hw})
    return {
        **{name: getattr(op, name) for name in FIELDS if name != "keep_sum"},
        **{name: getattr(op.compute, name) for name in COMPUTE_FIELDS},
        "eps": float32(op.eps),
        "residual": op.fuses_residual,
        "residual_dtype": op.fuses_residual and op.residual_dtype,
        "in_memory": spell(op.source),
        "out_memory": spell(op.target),
    }


def chose_itself(kernel: Kernel) -> bool:
    return False


def keywords(call: Call, kernel: Kernel, recipe: Data, device: Any, hw: Hardware) -> dict[str, Any]:
    return {"program_config": build(recipe[TABLE])}


def _affine(weight: Tensor | None, bias: Tensor | None) -> dict[str, Value]:
    fields: dict[str, Value] = {"weight": weight is not None, "bias": bias is not None}
    held = {(item.dtype, item.memory, item.layout) for item in (weight, bias) if item}
    if len(held) > 1:
        raise Untunable("its weight and bias differ in dtype or layout")
    for dtype, memory, layout in held:
        fields |= {"weight_dtype": dtype, "weight_memory": memory, "weight_layout": layout}
    return fields
