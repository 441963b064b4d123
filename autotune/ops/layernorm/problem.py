"""The problem `norm(x + y) * weight + bias`: its fields, call, inputs and reference."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace

from autotune.hardware import FIDELITIES, TILE, Hardware, tiles
from autotune.lazy import torch
from autotune.ops.compute import Compute
from autotune.ops.fields import FieldValues, fields_of, one_of, values_of
from autotune.ops.layernorm import calls
from autotune.recipe import Recipe
from autotune.space.call import Call, TensorSpec, too_large
from autotune.space.inputs import Input, Output
from autotune.space.memory import Memory, interleaved, resolve, sharded
from autotune.space.params import Config, Value
from autotune.space.pattern import Pattern, loose_pattern
from autotune.space.rounding import stored

DTYPES = ("bfloat16", "float32", "bfloat8_b")
ARGUMENTS = {"x": calls.X, "y": calls.RESIDUAL, "weight": "weight", "bias": "bias"}
DEFAULT_COMPUTE = {
    "layer_norm": Compute("HiFi4", fp32_acc=True, packer_acc=False, approx=False),
    "rms_norm": Compute("HiFi4", fp32_acc=False, packer_acc=False, approx=True),
}


@dataclass(frozen=True, eq=False)
class Norm:
    """The fields, with sizes in tiles and layouts resolved. `norm_of` resolves each `same`."""

    hw: Hardware
    op: str = one_of(*DEFAULT_COMPUTE)
    batch: int = 1
    rows: int = 192
    width: int = 1280
    eps: float = 1e-5
    weight: bool = True
    bias: bool = True
    residual: bool = False
    keep_sum: bool = False  # the residual is added by `ttnn.add`, and the sum is an output too
    inplace: bool = False
    in_dtype: str = one_of(*DTYPES)
    residual_dtype: str = one_of("same", *DTYPES)
    weight_dtype: str = one_of(*DTYPES)
    in_memory: str = "dram"
    out_memory: str = "same"
    weight_memory: str = one_of("dram", "l1")
    weight_layout: str = one_of("tile", "row_major")
    fidelity: str = one_of("default", *FIDELITIES)
    fp32_acc: bool = False
    packer_acc: bool = False
    approx: bool = True
    recorded: Call | None = None  # that the fields are a view of

    @functools.cached_property
    def compute(self) -> Compute:
        given = Compute(self.fidelity, self.fp32_acc, self.approx, self.packer_acc)
        return given.or_default(DEFAULT_COMPUTE[self.op]).as_in(self.recorded)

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

    @property
    def operands(self) -> int:
        """How many tensors like `x` the norm itself reads."""
        return 2 if self.fuses_residual else 1

    @property
    def vectors(self) -> int:
        """How many of the weight and the bias it has."""
        return [self.weight, self.bias].count(True)

    @property
    def held_tensors(self) -> int:
        """How many tensors like `x` the model holds: `x`, any `y`, and any sum."""
        return 3 if self.adds_first else self.operands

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
        return layout.l1_bytes(self.ht, self.wt, self.in_dtype, self.hw)

    @property
    def held_bytes(self) -> int:
        return self.held_tensors * self.l1_bytes(self.source)

    @property
    def call(self) -> Call:
        """The recorded call, or else the norm alone that the fields make. Its weights have any shape."""
        if self.recorded:
            return self.recorded
        x = TensorSpec(self.shape[1:], self.in_dtype, memory=self.source.recipe(self.hw.grid_x))
        weight = TensorSpec((), self.weight_dtype, self.weight_layout, interleaved(self.weight_memory))
        specs = {"x": x, "y": replace(x, dtype=self.residual_dtype), "weight": weight, "bias": weight}
        tensors = {argument: specs[name] for name, argument in arguments(self).items()}
        result = x if self.source.sharded else replace(x, memory=self.target.recipe(self.hw.grid_x))
        keywords = {"epsilon": self.eps, "memory_config": result.memory}
        return Call(self.op, tensors, keywords, (result,), (calls.X,))


FIELDS = fields_of(Norm)
_norm = functools.lru_cache(maxsize=256)(Norm)


def norm_of(fields: Config | FieldValues) -> Norm:
    """The problem that these fields and `hw` describe. Fields that are missing take their defaults."""
    values = values_of(FIELDS, fields)
    for name, like in (("out_memory", "in_memory"), ("residual_dtype", "in_dtype")):
        values[name] = values[like] if values[name] == "same" else values[name]
    given = vars(fields) if isinstance(fields, Config) else fields
    return _norm(given["hw"], **values, recorded=given.get("recorded_call"))


def check(op: Norm) -> str | None:
    """What is wrong with the fields, if anything."""
    if min(op.shape) < 1 or op.eps < 0:
        return "sizes must be above 0, and eps cannot be negative."
    if fault := too_large(op.shape):
        return fault
    for field, layout in (
        (f"in_memory={op.in_memory}", op.source),
        (f"out_memory={op.out_memory}", op.target),
    ):
        if fault := layout.fault(field, op.ht, op.wt, op.hw):
            return fault
    if op.source.sharded and (op.source.kind == "height" or not op.source.rectangle):
        return f"ttnn's norms read block or width shards on a rectangle of cores, not {op.in_memory}."
    if op.inplace and (op.adds_first or not op.source.sharded):
        return "inplace needs a sharded input, and would overwrite a sum that is kept."
    if op.weight_layout == "row_major" and op.weight_dtype == "bfloat8_b":
        return "bfloat8_b weights exist only in tile layout."
    held = op.held_bytes if op.inplace else op.held_bytes + op.l1_bytes(op.target)
    if held >= op.hw.l1_bytes:
        return f"the tensors take {held:,} bytes of each core's L1, which has {op.hw.l1_bytes:,}."
    return None


def inputs(op: Norm) -> dict[str, Input]:
    """`x` is like a residual stream, in which each channel has an offset of its own."""
    place = str(op.source)
    x = torch.randn(op.shape) * 2 + torch.randn(op.width) * 1.5
    made = {"x": Input(x, op.in_dtype, place, outliers=True, in_place=op.inplace)}
    if op.residual:
        made["y"] = Input(torch.randn(op.shape) * 0.7, op.residual_dtype, place)
    row_major = op.weight_layout == "row_major"
    for name, values in calls.drawn_affine(op.width).items():
        if getattr(op, name):
            padded = torch.nn.functional.pad(values, (0, -op.width % TILE))
            shaped = padded.reshape(1, 1, -1, TILE) if row_major else values.reshape(1, 1, 1, -1)
            made[name] = Input(shaped, op.weight_dtype, op.weight_memory, row_major)
    return made


def arguments(op: Norm) -> dict[str, str]:
    """The call's argument for each input that the norm itself takes."""
    taken = {"x": True, "y": op.fuses_residual, "weight": op.weight, "bias": op.bias}
    return {name: argument for name, argument in ARGUMENTS.items() if taken[name]}


def patterns(p: Config, baseline: Mapping[str, Recipe]) -> list[Pattern]:
    """The ways to write the call that the fields make with the baseline's keywords."""
    op = norm_of(p)
    held = op.source.recipe(op.hw.grid_x)
    spellings = {"memory_config": [held, sharded(op.source.kind)]} if op.source.sharded else {}
    defaults = {"epsilon": calls.DEFAULT_EPSILON, "memory_config": held}
    return [loose_pattern(op.call.patched(baseline), defaults, spellings)]


def reference(op: Norm, inputs: Config) -> dict[str, Output]:
    tensors, kept = {argument: getattr(inputs, name) for name, argument in arguments(op).items()}, {}
    if op.adds_first:
        total = inputs.x + inputs.y
        kept["sum"] = Output(total, op.in_dtype, str(op.source), gate="exact")
        tensors[calls.X] = stored(total, op.in_dtype)
    return {**kept, "out": Output(calls.reference(op.call, tensors), op.in_dtype, str(op.target))}


def miniature(rows: int) -> dict[str, Value]:
    """Each row rounds on its own."""
    return {"batch": 1, "rows": min(rows, TILE)}
