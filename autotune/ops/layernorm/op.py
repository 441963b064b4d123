"""The `Op` of layer and RMS norms. A call that `layernorm_space` cannot hold has its sub-block searched."""

from __future__ import annotations

import math
from dataclasses import replace

from autotune.hardware import TILE, Hardware
from autotune.ops.compute import Compute, subblock_knobs, subblock_patch
from autotune.ops.fields import config_data, float32, require_tiled, result_memory, stated
from autotune.ops.layernorm.problem import ARGUMENTS, DEFAULT_EPSILON, FIELDS, RESIDUAL, X, normed
from autotune.ops.layernorm.space import baseline_from, layernorm_space
from autotune.ops.profile_rows import as_call, taking
from autotune.recipe import Data, word
from autotune.space.call import COMPUTE, DRAM, GRID, Call, Untunable
from autotune.space.memory import SHARDINGS
from autotune.space.op import Op, View
from autotune.space.params import Value

_STATED = ("op", "rows", "width", "eps", "weight", "bias", "in_dtype", "in_memory", *Compute().fields)
_KEYWORDS = ("epsilon", "program_config", "memory_config", COMPUTE)


def view(recorded: Call, hw: Hardware) -> View:
    names = {argument: name for name, argument in ARGUMENTS.items()}
    inputs = require_tiled(recorded, names, or_row_major=("weight", "bias"))
    x, y = recorded.tensor(X), recorded.tensors.get(RESIDUAL)
    if y and (y.shape, y.memory) != (x.shape, x.memory):
        raise Untunable("its residual is not held as its input is")
    config = config_data(recorded.keywords.get("program_config"))
    held, written = str(x.place(hw.grid_x)), result_memory(recorded, x.memory, hw)
    inferred: tuple[str, ...] = ()
    if config and GRID in config and held in SHARDINGS:  # A profile gives only the kind of the shards.
        (across, down), height, width = config[GRID], config["block_h"] * TILE, config["block_w"] * TILE
        held = written if written.startswith(f"{held}:") else f"{held}:{across}x{down}:{height}x{width}"
        inferred = ("in_memory",)
    inplace = bool(config and config.get("inplace"))
    fields: Data = {
        **summary(recorded),
        "eps": float32(recorded.keywords.get("epsilon", DEFAULT_EPSILON)),
        "weight": "weight" in recorded.tensors,
        "bias": "bias" in recorded.tensors,
        "residual": y is not None,
        "residual_dtype": y.dtype if y and y.dtype != x.dtype else "same",
        "inplace": inplace,
        "in_dtype": x.dtype,
        "in_memory": held,
        "out_memory": "same" if inplace or written in (held, held.partition(":")[0]) else written,
    }
    if COMPUTE in recorded.keywords:
        fields |= Compute.of(recorded.compute).fields
    vectors = [recorded.tensors[name] for name in ("weight", "bias") if name in recorded.tensors]
    formats = [(item.dtype, item.layout, str(item.place())) for item in vectors]
    if formats:
        fields |= dict(zip(("weight_dtype", "weight_layout", "weight_memory"), formats[0], strict=True))
    fields = stated(FIELDS, fields, always=_STATED)
    whole = len(set(formats)) < 2 and recorded.sets_only(*_KEYWORDS)
    return View(layernorm_space, fields, baseline_from(config, fields, hw), inputs, inferred, whole)


def summary(recorded: Call) -> dict[str, Value]:
    if X not in recorded.tensors:
        return {"op": recorded.function}
    *batch, rows, width = (1, 1, *recorded.tensors[X].shape)
    return {"op": recorded.function, "batch": math.prod(batch), "rows": rows, "width": width}


def from_profile(row: Call) -> Call:
    # The profiler closes the gaps that absent tensors leave. A weight can be one tile high.
    x, *others = row.tensors.values()
    tall = math.prod(x.shape[:-1]) > TILE
    sharded_alike = bool(others) and others[0].memory == x.memory != DRAM and "args" in x.memory
    residual = bool(others) and others[0].shape == x.shape and (tall or len(others) > 2 or sharded_alike)
    packed = replace(row, tensors={str(index): item for index, item in enumerate((x, *others))})
    function = "rms_norm" if word(row.keywords.get("norm_type")) == "RMSNORM" else "layer_norm"
    operands = [X, RESIDUAL] if residual else [X]
    found = as_call(packed, function, [*operands, "weight", "bias"], {"eps": "epsilon"})
    keywords = {name: value for name, value in found.keywords.items() if name != "norm_type"}
    if word(keywords.get("distributed_norm_stage")) == "NOT_DISTRIBUTED":
        del keywords["distributed_norm_stage"]
    return taking(replace(found, keywords=keywords), "epsilon", "program_config")


OP = Op(
    ("layer_norm", "rms_norm"),
    subblock_knobs,
    subblock_patch,
    normed,
    view=view,
    activations=(X, RESIDUAL),
    summary=summary,
    op_codes=("LayerNorm", "LayerNormDeviceOperation"),
    from_profile=from_profile,
)
