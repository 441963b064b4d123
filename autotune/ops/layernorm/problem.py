"""The problem `norm(x + y) * weight + bias`: its fields, inputs and torch reference."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from autotune.hardware import TILE, Hardware, tiles
from autotune.lazy import torch
from autotune.ops.family import COMPUTE_FIELDS, Compute, Fields, compute_of, values_of
from autotune.ops.linear.problem import l1_bytes, resolve, spell
from autotune.space.call import too_large
from autotune.space.inputs import Input, Output
from autotune.space.memory import Memory
from autotune.space.params import Config, OneOf, Value
from autotune.space.rounding import stored

DTYPES = ("bfloat16", "float32", "bfloat8_b")
DEFAULT_COMPUTE = {
    "layer_norm": Compute("HiFi4", fp32_acc=True, packer_acc=False, approx=False),
    "rms_norm": Compute("HiFi4", fp32_acc=False, packer_acc=False, approx=True),
}

FIELDS: Fields = {
    "op": OneOf(*DEFAULT_COMPUTE),
    "batch": 1,
    "rows": 192,
    "width": 1280,
    "eps": 1e-5,
    "weight": True,
    "bias": True,
    "residual": False,
    "keep_sum": False,  # the residual is added by `ttnn.add`, and the sum is an output too
    "inplace": False,
    "in_dtype": OneOf(*DTYPES),
    "residual_dtype": OneOf("same", *DTYPES),
    "weight_dtype": OneOf(*DTYPES),
    "in_memory": "dram",
    "out_memory": "same",
    "weight_memory": OneOf("dram", "l1"),
    "weight_layout": OneOf("tile", "row_major"),
    **COMPUTE_FIELDS,
}


@dataclass(frozen=True, eq=False)
class Norm:
    """The fields, with sizes in tiles and layouts resolved."""

    hw: Hardware
    op: str
    batch: int
    rows: int
    width: int
    eps: float
    weight: bool
    bias: bool
    residual: bool
    keep_sum: bool
    inplace: bool
    in_dtype: str
    residual_dtype: str
    weight_dtype: str
    in_memory: str
    out_memory: str
    weight_memory: str
    weight_layout: str
    fidelity: str
    fp32_acc: bool
    packer_acc: bool
    approx: bool

    @property
    def compute(self) -> Compute:
        return compute_of(self, DEFAULT_COMPUTE[self.op])

    @property
    def ht(self) -> int:
        return self.batch * tiles(self.rows)

    @property
    def wt(self) -> int:
        return tiles(self.width)

    @property
    def shape(self) -> tuple[int, ...]:
        return 1, self.batch, self.rows, self.width

    @property
    def adds_first(self) -> bool:
        return self.residual and self.keep_sum

    @property
    def fuses_residual(self) -> bool:
        return self.residual and not self.keep_sum

    @functools.cached_property
    def source(self) -> Memory:
        """Where the model holds `x`, `y` and their sum."""
        return resolve(self.in_memory, self.ht, self.wt, self.hw)

    @functools.cached_property
    def target(self) -> Memory:
        """Where the model's next op expects the result."""
        return resolve(self.out_memory, self.ht, self.wt, self.hw)

    def l1_bytes(self, layout: Memory) -> int:
        """What a tensor like `x` takes from each core."""
        return l1_bytes(layout, self.ht, self.wt, self.in_dtype, self.hw)

    @property
    def held_bytes(self) -> int:
        return (1 + self.residual + self.adds_first) * self.l1_bytes(self.source)


_norm = functools.lru_cache(maxsize=256)(Norm)


def norm_of(fields: Config | Mapping[str, Any]) -> Norm:
    """The problem that these fields and `hw` describe. Fields that are missing take their defaults."""
    values = values_of(FIELDS, fields)
    for name, like in (("out_memory", "in_memory"), ("residual_dtype", "in_dtype")):
        values[name] = values[like] if values[name] == "same" else values[name]
    return _norm(fields.hw if isinstance(fields, Config) else fields["hw"], **values)


def check(op: Norm) -> str | None:
    """What is wrong with the fields, if anything."""
    if min(op.shape) < 1 or op.eps < 0:
        return "sizes must be above 0, and eps cannot be negative."
    if fault := too_large(op.shape):
        return fault
    for name, layout in (("in_memory", op.source), ("out_memory", op.target)):
        if not layout.fits(op.hw):
            return f"{name}={getattr(op, name)} needs more cores than the {op.hw.grid} grid has."
        if layout.sharded:
            shard, least = (item.shard_tiles(op.ht, op.wt) for item in (layout, replace(layout, shard=None)))
            if shard[0] < least[0] or shard[1] < least[1]:
                return f"the shards of {name}={getattr(op, name)} do not cover the tensor."
    if op.source.sharded and (op.source.kind == "height" or not op.source.rectangle):
        return f"ttnn's norms read block or width shards on a rectangle of cores, not {op.in_memory}."
    if op.inplace and (op.adds_first or not op.source.sharded):
        return "inplace needs a sharded input, and would overwrite a sum that is kept."
    if op.weight_layout == "row_major" and op.weight_dtype == "bfloat8_b":
        return "bfloat8_b weights exist only in tile layout."
    if (held := op.held_bytes + (not op.inplace) * op.l1_bytes(op.target)) >= op.hw.l1_bytes:
        return f"the tensors take {held:,} bytes of each core's L1, which has {op.hw.l1_bytes:,}."
    return None


def inputs(op: Norm) -> dict[str, Input]:
    """`x` is like a residual stream, in which each channel has an offset of its own."""
    place = spell(op.source)
    x = torch.randn(op.shape) * 2 + torch.randn(op.width) * 1.5
    made = {"x": Input(x, op.in_dtype, place, outliers=True, in_place=op.inplace)}
    if op.residual:
        made["y"] = Input(torch.randn(op.shape) * 0.7, op.residual_dtype, place)
    row_major = op.weight_layout == "row_major"
    for name, values in (("weight", 1 + 0.3 * torch.randn(op.width)), ("bias", 0.2 * torch.randn(op.width))):
        if getattr(op, name):
            padded = torch.nn.functional.pad(values, (0, -op.width % TILE))
            shaped = padded.reshape(1, 1, -1, TILE) if row_major else values.reshape(1, 1, 1, -1)
            made[name] = Input(shaped, op.weight_dtype, op.weight_memory, row_major)
    return made


def affine(op: Norm, inputs: Config) -> tuple[Any, Any]:
    """The weight and the bias as vectors, or 1 and 0."""
    return (
        inputs.weight.flatten()[: op.width] if op.weight else torch.ones(1),
        inputs.bias.flatten()[: op.width] if op.bias else torch.zeros(1),
    )


def reference(op: Norm, inputs: Config) -> dict[str, Output]:
    total = inputs.x + inputs.y if op.residual else inputs.x
    x = stored(total, op.in_dtype) if op.adds_first else total
    centred = x - x.mean(-1, keepdim=True) if op.op == "layer_norm" else x
    weight, bias = affine(op, inputs)
    result = centred * (centred.square().mean(-1, keepdim=True) + op.eps).rsqrt() * weight + bias
    kept = {"sum": Output(total, op.in_dtype, spell(op.source), gate="exact")} if op.adds_first else {}
    return {**kept, "out": Output(result, op.in_dtype, spell(op.target))}


def miniature(rows: int) -> dict[str, Value]:
    """Each row rounds on its own."""
    return {"batch": 1, "rows": min(rows, TILE)}
