"""The `Op` of layer and RMS norms. A call that `layernorm_space` cannot hold has its sub-block searched."""

from __future__ import annotations

from autotune.hardware import TILE, Hardware
from autotune.ops.compute import Compute, subblock_knobs, subblock_patch
from autotune.ops.fields import config_data, float32, require_tiled, result_memory, stated
from autotune.ops.layernorm import calls
from autotune.ops.layernorm.problem import ARGUMENTS, FIELDS
from autotune.ops.layernorm.space import baseline_from, layernorm_space
from autotune.recipe import Data
from autotune.space.call import COMPUTE, GRID, Call, Untunable
from autotune.space.memory import SHARDINGS
from autotune.space.op import Op, View

_STATED = ("op", "rows", "width", "eps", "weight", "bias", "in_dtype", "in_memory", *Compute().fields)
_KEYWORDS = ("epsilon", "program_config", "memory_config", COMPUTE)


def view(recorded: Call, hw: Hardware) -> View:
    names = {argument: name for name, argument in ARGUMENTS.items()}
    inputs = require_tiled(recorded, names, or_row_major=("weight", "bias"))
    x, y = recorded.tensor(calls.X), recorded.tensors.get(calls.RESIDUAL)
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
        **calls.summary(recorded),
        "eps": float32(recorded.keywords.get("epsilon", calls.DEFAULT_EPSILON)),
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


OP = Op(
    ("layer_norm", "rms_norm"),
    subblock_knobs,
    subblock_patch,
    calls.reference,
    view=view,
    activations=(calls.X, calls.RESIDUAL),
    summary=calls.summary,
    op_codes=("LayerNorm", "LayerNormDeviceOperation"),
    from_profile=calls.from_profile,
)
