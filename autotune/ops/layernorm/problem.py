"""A norm as named fields, and a config joined to them: its call, its share of L1 and its rewrite."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from autotune.hardware import TILE, TILE_BYTES, ceil_div, tiles
from autotune.lazy import torch, ttnn
from autotune.ops.compute import Compute, registers
from autotune.ops.fields import FieldValues, Problem, fields_of, one_of, problem_of
from autotune.ops.running import rewritten
from autotune.recipe import Data, Recipe, call
from autotune.rewriter import RESULT
from autotune.space.call import COMPUTE, GRID, Call, TensorSpec, too_large
from autotune.space.inputs import Input, Output
from autotune.space.memory import L1, Memory, interleaved, resolve, sharded
from autotune.space.op import Tensors
from autotune.space.params import Config, largest_divisor
from autotune.space.rewrite import Pattern, Rewrite, loose_pattern
from autotune.space.rounding import stored

X, RESIDUAL = "input_tensor", "residual_input_tensor"
DEFAULT_EPSILON = 1e-12
DTYPES = ("bfloat16", "float32", "bfloat8_b")
ARGUMENTS = {"x": X, "y": RESIDUAL, "weight": "weight", "bias": "bias"}
DEFAULT_COMPUTE = {
    "layer_norm": Compute("HiFi4", fp32_acc=True, packer_acc=False, approx=False),
    "rms_norm": Compute("HiFi4", fp32_acc=False, packer_acc=False, approx=True),
}
CLASSES = {
    "sharded": "LayerNormShardedMultiCoreProgramConfig",
    "interleaved": "LayerNormDefaultProgramConfig",
}
LEGACY = ("legacy_reduction", "legacy_rsqrt")


@dataclass(eq=False)
class Norm(Problem):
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

    def __post_init__(self) -> None:
        self.out_memory = self.in_memory if self.out_memory == "same" else self.out_memory
        self.residual_dtype = self.in_dtype if self.residual_dtype == "same" else self.residual_dtype
        self.ht, self.wt = self.batch * tiles(self.rows), tiles(self.width)
        self.shape = 1, self.batch, self.rows, self.width
        self.adds_first = self.residual and self.keep_sum
        self.fuses_residual = self.residual and not self.keep_sum
        self.operands = 2 if self.fuses_residual else 1  # the tensors like `x` that the norm itself reads
        self.held_tensors = 3 if self.adds_first else self.operands  # those that the model holds
        self.vectors = [self.weight, self.bias].count(True)
        taken = {"x": True, "y": self.fuses_residual, "weight": self.weight, "bias": self.bias}
        self.arguments = {name: argument for name, argument in ARGUMENTS.items() if taken[name]}

    def default_compute(self) -> Compute:
        return DEFAULT_COMPUTE[self.op]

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

    def held_bytes(self, written: Memory) -> int:
        """What the model's tensors take, with a result that lies so."""
        result = 0 if self.inplace else self.l1_bytes(written)
        return self.held_tensors * self.l1_bytes(self.source) + result

    @property
    def call(self) -> Call:
        """The recorded call, or else the norm alone that the fields make. Its weights have any shape."""
        if self.recorded:
            return self.recorded
        x = TensorSpec(self.shape[1:], self.in_dtype, memory=self.source.recipe(self.hw.grid_x))
        weight = TensorSpec((), self.weight_dtype, self.weight_layout, interleaved(self.weight_memory))
        specs = {"x": x, "y": replace(x, dtype=self.residual_dtype), "weight": weight, "bias": weight}
        result = x if self.source.sharded else replace(x, memory=self.target.recipe(self.hw.grid_x))
        keywords = {"epsilon": self.eps, "memory_config": result.memory}
        return Call(self.op, self.as_arguments(specs), keywords, (result,), (X,))


FIELDS = fields_of(Norm)


def norm_of(fields: Config | FieldValues) -> Norm:
    return problem_of(Norm, fields)


def check(op: Norm) -> str | None:
    """What is wrong with the fields, if anything."""
    if min(op.shape) < 1 or op.eps < 0:
        return "sizes must be above 0, and eps cannot be negative."
    if fault := too_large(op.shape):
        return fault
    for name, layout in (("in_memory", op.source), ("out_memory", op.target)):
        if fault := layout.fault(f"{name}={getattr(op, name)}", op.ht, op.wt, op.hw):
            return fault
    if op.source.sharded and (op.source.kind == "height" or not op.source.rectangle):
        return f"ttnn's norms read block or width shards on a rectangle of cores, not {op.in_memory}."
    if op.inplace and (op.adds_first or not op.source.sharded):
        return "inplace needs a sharded input, and would overwrite a sum that is kept."
    if op.weight_layout == "row_major" and op.weight_dtype == "bfloat8_b":
        return "bfloat8_b weights exist only in tile layout."
    held = op.held_bytes(op.target)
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
    for name, values in drawn_affine(op.width).items():
        if getattr(op, name):
            padded = torch.nn.functional.pad(values, (0, -op.width % TILE))
            shaped = padded.reshape(1, 1, -1, TILE) if row_major else values.reshape(1, 1, 1, -1)
            made[name] = Input(shaped, op.weight_dtype, op.weight_memory, row_major)
    return made


def patterns(p: Config, baseline: Mapping[str, Recipe]) -> list[Pattern]:
    """The ways to write the call that the fields make with the baseline's keywords."""
    op = norm_of(p)
    held = op.source.recipe(op.hw.grid_x)
    spellings = {"memory_config": [held, sharded(op.source.kind)]} if op.source.sharded else {}
    return [loose_pattern(op.call.patched(baseline), {}, spellings)]


def normed(recorded: Call, tensors: Tensors) -> torch.Tensor:
    x = tensors[X] + tensors.get(RESIDUAL, 0)
    if recorded.function == "layer_norm":
        x = x - x.mean(-1, keepdim=True)
    x = x * (x.square().mean(-1, keepdim=True) + recorded.keywords.get("epsilon", DEFAULT_EPSILON)).rsqrt()
    if "weight" in tensors:
        x = x * tensors["weight"].flatten()[: x.shape[-1]]
    if "bias" in tensors:
        x = x + tensors["bias"].flatten()[: x.shape[-1]]
    return x


def drawn_affine(width: int) -> Tensors:
    """A weight near one and a bias near zero, as a trained norm has."""
    return {"weight": 1 + 0.3 * torch.randn(width), "bias": 0.2 * torch.randn(width)}


def reference(op: Norm, inputs: Config) -> dict[str, Output]:
    tensors, kept = op.as_arguments(vars(inputs)), {}
    if op.adds_first:
        total = inputs.x + inputs.y
        kept["sum"] = Output(total, op.in_dtype, str(op.source), gate="exact")
        tensors[X] = stored(total, op.in_dtype)
    return {**kept, "out": Output(normed(op.call, tensors), op.in_dtype, str(op.target))}


@dataclass(frozen=True)
class Plan:
    """`layout` is where the norm reads. ttnn splits a sharded norm exactly as its input is split."""

    variant: str
    op: Norm
    compute: Compute
    layout: Memory
    subblock_w: int = 1
    legacy_reduction: bool = False
    legacy_rsqrt: bool = False

    @property
    def block(self) -> tuple[int, int]:
        """The tiles that a core holds."""
        return self.layout.shard_tiles(self.op.ht, self.op.wt)

    @property
    def across(self) -> int:
        """How many cores share a row."""
        return ceil_div(self.op.wt, self.block[1]) if self.layout.sharded else 1

    @property
    def written(self) -> Memory:
        return self.layout if self.layout.sharded else self.op.target


def plan_of(variant: str, c: Config) -> Plan:
    op = norm_of(c.problem)
    compute = op.compute.chosen(vars(c))
    if variant == "default":
        return Plan(variant, op, compute, op.source)
    if variant == "interleaved":
        layout = L1 if op.source.sharded else op.source
        return Plan(variant, op, compute, layout, 1, c.legacy_reduction, c.legacy_rsqrt)
    shard = c.block_h * TILE, c.block_w * TILE
    layout = Memory(c.sharding, (c.grid_x, c.grid_y), c.grid_x * c.grid_y, shard, c.column_major)
    return Plan(variant, op, compute, layout, c.subblock_w, c.legacy_reduction, c.legacy_rsqrt)


def as_held(op: Norm, subblock_w: int = 0, **legacy: bool) -> Plan:
    """The norm on the model's own layout, by default with the widest sub-block."""
    if not op.source.sharded:
        return Plan("interleaved", op, op.compute, op.source, 1, **legacy)
    widest = largest_divisor(op.source.shard_tiles(op.ht, op.wt)[1], registers(op.compute.fp32_acc))
    return Plan("sharded", op, op.compute, op.source, subblock_w or widest, **legacy)


def peak_bytes(plan: Plan) -> int:
    """The tensors in L1 and a sharded norm's circular buffers. An interleaved one sizes its own."""
    op = plan.op
    held = op.held_bytes(plan.written)
    if plan.layout != op.source:
        held += op.operands * op.l1_bytes(plan.layout)
    if plan.written != op.target:
        held += op.l1_bytes(op.target)
    if not plan.layout.sharded:
        return held
    height, width = plan.block
    partial = TILE_BYTES[plan.compute.sum_dtype]
    affine = op.vectors * width * TILE_BYTES[op.weight_dtype]
    return held + affine + (2 * width + 3) * height * partial


def recipe(plan: Plan) -> Data:
    """`layernorm` and `compute`, and the layout of any reshard."""
    keywords: Data = {name: True for name in LEGACY if getattr(plan, name)}
    if plan.variant == "sharded":
        assert plan.layout.rectangle
        keywords = {
            GRID: call("CoreCoord", *plan.layout.rectangle),
            "subblock_w": plan.subblock_w,
            "block_h": plan.block[0],
            "block_w": plan.block[1],
            "inplace": plan.op.inplace,
            **keywords,
        }
    config = call(CLASSES[plan.variant], **keywords) if plan.variant in CLASSES else None
    moved = {"in_memory": str(plan.layout)} if plan.layout != plan.op.source else {}
    return {"layernorm": config, "compute": plan.compute.recipe, **moved}


def keywords(plan: Plan) -> Data:
    """Those to set in the model's call."""
    parts = recipe(plan)
    moved = {"memory_config": plan.written.recipe(plan.op.hw.grid_x)} if plan.layout != plan.op.source else {}
    return {"program_config": parts["layernorm"], COMPUTE: parts["compute"], **moved}


def edits(plan: Plan) -> Rewrite:
    """The config's rewrite, but for its keywords."""
    op, moves = plan.op, {}
    if plan.layout != op.source:
        moves = dict.fromkeys([X, RESIDUAL][: op.operands], plan.layout.recipe(op.hw.grid_x))
        if plan.written != op.target:
            moves[RESULT] = op.target.recipe(op.hw.grid_x)
    overwrites = not op.inplace or plan.variant != "default"
    notes = [] if overwrites else ["use the result, since the input is no longer overwritten"]
    return Rewrite(moves=moves, notes=notes, other_precision=plan.compute != op.compute)


def program(plan: Plan, device: Any, inputs: Config) -> Callable[[], list[Any]]:
    """The ops from the inputs, as the model holds them, to the sum if it is kept and the result."""
    op = plan.op
    source, target = (place.build(device, op.shape) for place in (op.source, op.target))
    norm = rewritten(op.call, replace(edits(plan), keywords=keywords(plan)))
    given = op.as_arguments(vars(inputs))
    # Fields may ask for a move that is the model's own, and so no part of a rewrite.
    model_moves = not op.recorded and plan.layout == op.source and plan.written != op.target

    def run() -> list[Any]:
        kept = [ttnn.add(inputs.x, inputs.y, memory_config=source)] if op.adds_first else []
        result = norm({**given, X: kept[0]} if kept else given)
        return [*kept, ttnn.to_memory_config(result, target) if model_moves else result]

    return run
