"""`layernorm_space`, and the view of a call as its fields. Any other call has its sub-block searched.

Values come best guess first, and the model's own layout before any other.
"""

import math
from dataclasses import replace
from typing import Any

from autotune.errors import UsageError
from autotune.hardware import TILE, Hardware, ceil_div
from autotune.ops import fields
from autotune.ops.compute import Compute, compute_parameters, members_patch, subblock_knobs, subblock_sides
from autotune.ops.layernorm import problem
from autotune.ops.layernorm.problem import FIELDS, LEGACY, RESIDUAL, Norm, X, norm_of, plan_of
from autotune.ops.profile_rows import as_call, taking
from autotune.recipe import Data, word
from autotune.space.call import COMPUTE, DRAM, GRID, Call, Untunable
from autotune.space.declare import Baseline, Space
from autotune.space.memory import SHARDINGS
from autotune.space.op import Op, View
from autotune.space.params import Config, OnRequest, Value, closed, divisors

SLACK = 4  # how many times fewer cores than the most a grid may have, unless it is asked for
_STATED = ("op", "rows", "width", "eps", "weight", "bias", "in_dtype", "in_memory", *Compute().fields)
_VECTORS = ("weight", "bias")
_KEYWORDS = ("epsilon", "program_config", "memory_config", COMPUTE)


def layernorm_space(**options: Any) -> Space:
    """A layer or RMS norm. Its baseline is ttnn's default until set, and its gate `accurate`.

    options: the fields in `docs/ops.md`, and the keywords of `Space`.

    >>> space = layernorm_space(op="rms_norm", rows=32, width=4096, bias=False, in_memory="width:8x4")
    >>> list(space.variants)
    ['sharded', 'interleaved', 'default']
    """
    space = fields.op_space("a layer-norm space", FIELDS, {"gate": "accurate", **options}, revision=1)
    space.inputs(lambda p: norm_of(p).inputs())
    space.reference(lambda inputs, p: norm_of(p).reference(inputs))
    space.miniature(lambda rows: {"batch": 1, "rows": min(rows, TILE)})  # Each row rounds on its own.
    space.check(lambda p: norm_of(p).check())
    space.roofline(lambda p: norm_of(p).roofline())
    space.hooks["patterns"] = problem.patterns
    for variant in ("sharded", "interleaved", "default"):
        fields.declare_planned(space, variant, plan_of, _parameters(variant))
    return space


def _parameters(variant: str) -> Data:
    """With the rule that valid ones satisfy."""

    def fits(c: Config) -> bool:
        """A model that norms in place may count on it, so such an input is never moved."""
        plan = plan_of(variant, c)
        return plan.peak_bytes() <= c.hw.l1_bytes and (plan.layout == plan.op.source or not c.inplace)

    compute = compute_parameters(lambda p: norm_of(p).compute)
    legacy = dict.fromkeys(LEGACY, (False, True))
    if variant != "sharded":
        return compute if variant == "default" else {**legacy, **compute, "where": fits}
    sharded: Data = {
        "sharding": lambda p: ("width", "block") if norm_of(p).source.kind == "width" else ("block", "width"),
        "column_major": OnRequest(_orientations, (False, True)),
        "grid_x": lambda p: _own_first(norm_of(p), 0),
        "grid_y": OnRequest(_worthwhile_rows, lambda p: _own_first(norm_of(p), 1)),
        "block_h": lambda c: _block(c)[:1],
        "block_w": lambda c: _block(c)[1:],
        **legacy,
        **compute,
        "subblock_w": lambda block_w, fp32_dest_acc_en: subblock_sides(block_w, fp32_dest_acc_en),
    }
    return {**closed(sharded), "where": fits}


def _orientations(p: Config, sharding: str) -> list[bool]:
    source = norm_of(p).source
    own = source.column_major and source.kind == sharding
    return [own, not own] if sharding == "block" else [own]


def _own_first(op: Norm, axis: int) -> list[int]:
    own = [op.source.rectangle[axis]] if op.source.rectangle else []
    return [*own, *range((op.hw.grid_x, op.hw.grid_y)[axis], 0, -1)]


def _block(c: Config) -> tuple[int, ...]:
    """A core's tiles, or nothing if this grid would leave a core empty or the rows uneven."""
    op, (across, down) = norm_of(c), (c.grid_y, c.grid_x) if c.column_major else (c.grid_x, c.grid_y)
    if c.sharding == "width":
        across, down = across * down, 1
    width = ceil_div(op.wt, across)
    return (op.ht // down, width) if op.ht % down == 0 and ceil_div(op.wt, width) == across else ()


def _worthwhile_rows(p: Config, sharding: str, column_major: bool, grid_x: int) -> list[int]:
    op, hw = norm_of(p), p.hw
    most = min(op.wt, hw.cores) if sharding == "width" else min(op.ht, hw.grid_y) * min(op.wt, hw.grid_x)
    own = (op.source.kind, op.source.column_major) == (sharding, column_major) and op.source.rectangle
    return [rows for rows in _own_first(op, 1) if SLACK * grid_x * rows >= most or (grid_x, rows) == own]


def baseline_from(config: Data | None, values: fields.FieldValues, hw: Hardware) -> Baseline:
    """As that of a matmul, for the fields of `layernorm_space`, which must have the config's `inplace`."""
    op = norm_of({**values, "hw": hw})
    if config is None:
        return Baseline("default", op.compute.parameters, "model")
    held, wanted = op.source, problem.SHARDED_CLASS if op.source.sharded else problem.INTERLEAVED_CLASS
    if config["class"] != wanted:
        raise UsageError(f"An input in {op.in_memory} takes a {wanted}, not a {config['class']}.")
    if bool(config.get("inplace")) != op.inplace:
        raise UsageError(f"The config and the field inplace={op.inplace} disagree.")
    blocks = dict.fromkeys(("block_h", "block_w", "subblock_w") if held.sharded else (), int)
    kinds, unset = {**blocks, **dict.fromkeys(LEGACY, bool)}, dict.fromkeys(LEGACY, False)
    params = fields.members_of(config, kinds, unset, "inplace") | op.compute.parameters
    if not held.sharded:
        return Baseline("interleaved", params, "model")
    block = params["block_h"], params["block_w"]
    if block != held.shard_tiles(op.ht, op.wt) or params["subblock_w"] not in divisors(block[1]):
        raise UsageError(f"The blocks of the {wanted} do not suit in_memory={op.in_memory}.")
    x, y = held.rectangle or (held.cores, 1)
    layout: Data = {"sharding": held.kind, "column_major": held.column_major, "grid_x": x, "grid_y": y}
    return Baseline("sharded", layout | params, "model")


def view(recorded: Call, hw: Hardware) -> View:
    inputs = fields.tiled_inputs(recorded, problem.ARGUMENTS, or_row_major=_VECTORS)
    x, y = recorded.tensor(X), recorded.tensors.get(RESIDUAL)
    if y and (y.shape, y.memory) != (x.shape, x.memory):
        raise Untunable("its residual is not held as its input is")
    config = fields.config_data(recorded.keywords.get("program_config"))
    held, written = str(x.place(hw.grid_x)), fields.result_memory(recorded, x.memory, hw)
    inferred: tuple[str, ...] = ()
    if config and GRID in config and held in SHARDINGS:  # A profile gives only the kind of the shards.
        (across, down), height, width = config[GRID], config["block_h"] * TILE, config["block_w"] * TILE
        held = written if written.startswith(f"{held}:") else f"{held}:{across}x{down}:{height}x{width}"
        inferred = ("in_memory",)
    inplace = bool(config and config.get("inplace"))
    read: Data = {
        **summary(recorded),
        "eps": fields.float32(recorded.keywords.get("epsilon", problem.DEFAULT_EPSILON)),
        **{name: name in recorded.tensors for name in _VECTORS},
        "residual": y is not None,
        "residual_dtype": y.dtype if y and y.dtype != x.dtype else "same",
        "inplace": inplace,
        "in_dtype": x.dtype,
        "in_memory": held,
        "out_memory": "same" if inplace or written in (held, held.partition(":")[0]) else written,
        **(Compute.of(recorded.compute).fields if COMPUTE in recorded.keywords else {}),
    }
    vectors = [recorded.tensors[name] for name in _VECTORS if name in recorded.tensors]
    formats = [(item.dtype, item.layout, str(item.place())) for item in vectors]
    if formats:
        read["weight_dtype"], read["weight_layout"], read["weight_memory"] = formats[0]
    read = fields.stated(FIELDS, read, always=_STATED)
    whole = len(set(formats)) < 2 and recorded.sets_only(*_KEYWORDS)
    return View(layernorm_space, read, baseline_from(config, read, hw), inputs, inferred, whole)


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
    found = as_call(packed, function, [*operands, *_VECTORS], {"eps": "epsilon"})
    if word(found.keywords.get("distributed_norm_stage")) == "NOT_DISTRIBUTED":
        found = found.patched({"distributed_norm_stage": None})
    return taking(found.patched({"norm_type": None}), "epsilon", "program_config")


OP = Op(
    ("layer_norm", "rms_norm"),
    subblock_knobs,
    members_patch,
    problem.normed,
    view=view,
    activations=(X, RESIDUAL),
    summary=summary,
    op_codes=("LayerNorm", "LayerNormDeviceOperation"),
    from_profile=from_profile,
)
