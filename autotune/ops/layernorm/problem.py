"""A norm as named fields, and a config joined to them: its call, its L1, its time and its bits."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from autotune.hardware import FIDELITIES, TILE, TILE_BYTES, ceil_div, tiles
from autotune.lazy import torch, ttnn
from autotune.ops.compute import Compute, subblock_sides
from autotune.ops.fields import FieldValues, Problem, fields_of, one_of, problem_of
from autotune.ops.running import rewritten
from autotune.recipe import Data, Recipe, call
from autotune.rewriter import RESULT
from autotune.space.call import COMPUTE, GRID, Call, TensorSpec, too_large
from autotune.space.inputs import Input, Output
from autotune.space.memory import L1, Memory, interleaved, resolve, sharded
from autotune.space.op import Tensors
from autotune.space.params import Config
from autotune.space.rewrite import Pattern, Rewrite, loose_pattern
from autotune.space.rounding import multiplied, stored

X, RESIDUAL = "input_tensor", "residual_input_tensor"
DEFAULT_EPSILON = 1e-12
DTYPES = ("bfloat16", "float32", "bfloat8_b")
ARGUMENTS = {"x": X, "y": RESIDUAL, "weight": "weight", "bias": "bias"}
DEFAULT_COMPUTE = {
    "layer_norm": Compute("HiFi4", fp32_acc=True, packer_acc=False, approx=False),
    "rms_norm": Compute("HiFi4", fp32_acc=False, packer_acc=False, approx=True),
}
SHARDED_CLASS, INTERLEAVED_CLASS = "LayerNormShardedMultiCoreProgramConfig", "LayerNormDefaultProgramConfig"
LEGACY = ("legacy_reduction", "legacy_rsqrt")

# Cycles.
PASS = 50  # one elementwise op or reduction on a tile
EXTRA_PHASE = 16  # more for a product, at each fidelity above LoFi
SUBBLOCK = 60  # taking and releasing the registers, in each pass
ROW = 900  # the mean, the variance and its root for a row of tiles
EXCHANGE, PEER = 1100, 90  # gathering and sending a statistic, and more for each core in the row
MOVE_TILE = 100  # one core reading or writing a tile of bfloat16 elsewhere
FP32_SLOWDOWN = 1.5  # of a pass
LEGACY_SAVING = 0.03  # of the computing, for each legacy flag
# About how far the older reciprocal root is off, by whether sums are in fp32.
LEGACY_RSQRT_ERROR = {True: 2**-11, False: 2**-9}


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
        self.ttnn_compute = DEFAULT_COMPUTE[self.op]
        taken = {"x": True, "y": self.fuses_residual, "weight": self.weight, "bias": self.bias}
        self.arguments = {name: argument for name, argument in ARGUMENTS.items() if taken[name]}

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

    def check(self) -> str | None:
        """What is wrong with the fields, if anything."""
        if min(self.shape) < 1 or self.eps < 0:
            return "sizes must be above 0, and eps cannot be negative."
        if fault := too_large(self.shape):
            return fault
        for name, layout in (("in_memory", self.source), ("out_memory", self.target)):
            if fault := layout.fault(f"{name}={getattr(self, name)}", self.ht, self.wt, self.hw):
                return fault
        if self.source.sharded and (self.source.kind == "height" or not self.source.rectangle):
            return f"ttnn's norms read block or width shards on a rectangle of cores, not {self.in_memory}."
        if self.inplace and (self.adds_first or not self.source.sharded):
            return "inplace needs a sharded input, and would overwrite a sum that is kept."
        if self.weight_layout == "row_major" and self.weight_dtype == "bfloat8_b":
            return "bfloat8_b weights exist only in tile layout."
        return self.l1_fault(self.held_bytes(self.target))

    def inputs(self) -> dict[str, Input]:
        """`x` is like a residual stream, in which each channel has an offset of its own."""
        place = str(self.source)
        x = torch.randn(self.shape) * 2 + torch.randn(self.width) * 1.5
        made = {"x": Input(x, self.in_dtype, place, outliers=True, in_place=self.inplace)}
        if self.residual:
            made["y"] = Input(torch.randn(self.shape) * 0.7, self.residual_dtype, place)
        row_major = self.weight_layout == "row_major"
        for name, values in drawn_affine(self.width).items():
            if getattr(self, name):
                padded = torch.nn.functional.pad(values, (0, -self.width % TILE))
                shaped = padded.reshape(1, 1, -1, TILE) if row_major else values.reshape(1, 1, 1, -1)
                made[name] = Input(shaped, self.weight_dtype, self.weight_memory, row_major)
        return made

    def reference(self, inputs: Config) -> dict[str, Output]:
        tensors, kept = self.as_arguments(vars(inputs)), {}
        if self.adds_first:
            total = inputs.x + inputs.y
            kept["sum"] = Output(total, self.in_dtype, str(self.source), gate="exact")
            tensors[X] = stored(total, self.in_dtype)
        return {**kept, "out": Output(normed(self.call, tensors), self.in_dtype, str(self.target))}

    def move_us(self, source: Memory, target: Memory, reads: int = 1, cores: int = 0) -> float:
        """An op that reads `reads` tensors like `x` and writes one."""
        hw, count, size = self.hw, self.ht * self.wt, TILE_BYTES[self.in_dtype]
        cores = cores or target.cores or source.cores or hw.cores
        on_core = ceil_div(count, cores) * reads * MOVE_TILE * size / TILE_BYTES["bfloat16"]
        return hw.op_us(on_core, count * size * _in_dram(source, reads, target))

    def roofline(self) -> tuple[float, str]:
        """Each tensor moved once: through DRAM, or else over every core's own link."""
        hw, size = self.hw, self.ht * self.wt * TILE_BYTES[self.in_dtype]
        in_dram = size * _in_dram(self.source, self.held_tensors, self.target)
        on_chip = size * (self.held_tensors + 1) / (hw.cores * hw.noc_bytes_per_cycle * hw.clock_mhz)
        return max((in_dram / hw.dram_bytes_per_us, "DRAM"), (on_chip, "L1"))


FIELDS = fields_of(Norm)


def norm_of(fields: Config | FieldValues) -> Norm:
    return problem_of(Norm, fields)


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
    def written(self) -> Memory:
        return self.layout if self.layout.sharded else self.op.target

    def peak_bytes(self) -> int:
        """The tensors in L1 and a sharded norm's circular buffers. An interleaved one sizes its own."""
        op = self.op
        held = op.held_bytes(self.written)
        if self.layout != op.source:
            held += op.operands * op.l1_bytes(self.layout)
        if self.written != op.target:
            held += op.l1_bytes(op.target)
        if not self.layout.sharded:
            return held
        height, width = self.block
        partial = TILE_BYTES[self.compute.sum_dtype]
        affine = op.vectors * width * TILE_BYTES[op.weight_dtype]
        return held + affine + (2 * width + 3) * height * partial

    def recipe(self) -> Data:
        """`layernorm` and `compute`, and the layout of any reshard."""
        legacy = {name: True for name in LEGACY if getattr(self, name)}
        config = None if self.variant == "default" else call(INTERLEAVED_CLASS, **legacy)
        if self.variant == "sharded":
            assert self.layout.rectangle
            grid, (height, width) = {GRID: call("CoreCoord", *self.layout.rectangle)}, self.block
            blocks = {"subblock_w": self.subblock_w, "block_h": height, "block_w": width}
            config = call(SHARDED_CLASS, **grid, **blocks, inplace=self.op.inplace, **legacy)
        moved = {"in_memory": str(self.layout)} if self.layout != self.op.source else {}
        return {"layernorm": config, "compute": self.compute.recipe, **moved}

    def keywords(self) -> Data:
        parts = self.recipe()
        moved = {"memory_config": self.written.recipe(self.op.hw.grid_x)} if "in_memory" in parts else {}
        return {"program_config": parts["layernorm"], COMPUTE: parts["compute"], **moved}

    def edits(self) -> Rewrite:
        op, moves = self.op, {}
        if self.layout != op.source:
            moves = dict.fromkeys([X, RESIDUAL][: op.operands], self.layout.recipe(op.hw.grid_x))
            if self.written != op.target:
                moves[RESULT] = op.target.recipe(op.hw.grid_x)
        overwrites = not op.inplace or self.variant != "default"
        notes = [] if overwrites else ["use the result, since the input is no longer overwritten"]
        return Rewrite(moves=moves, notes=notes, other_precision=self.compute != op.compute)

    def program(self, device: Any, inputs: Config) -> Callable[[], list[Any]]:
        """The ops from the inputs, as the model holds them, to the sum if it is kept and the result."""
        op = self.op
        source, target = (place.build(device, op.shape) for place in (op.source, op.target))
        norm = rewritten(op.call, replace(self.edits(), keywords=self.keywords()))
        given = op.as_arguments(vars(inputs))
        # Fields may ask for a move that is the model's own, and so no part of a rewrite.
        model_moves = not op.recorded and self.layout == op.source and self.written != op.target

        def run() -> list[Any]:
            kept = [ttnn.add(inputs.x, inputs.y, memory_config=source)] if op.adds_first else []
            result = norm({**given, X: kept[0]} if kept else given)
            return [*kept, ttnn.to_memory_config(result, target) if model_moves else result]

        return run

    def estimate(self) -> float:
        """Microseconds for a traced call, with every op in it."""
        op = self.op
        total = (as_held(op) if self.variant == "default" and self.compute == op.compute else self).norm_us()
        if op.adds_first:
            total += op.move_us(op.source, op.source, reads=2)
        if self.layout != op.source:
            total += op.operands * op.move_us(op.source, self.layout)
        return total + (op.move_us(self.written, op.target) if self.written != op.target else 0)

    def norm_us(self) -> float:
        op, hw = self.op, self.op.hw
        statistics = 2 if op.op == "layer_norm" else 1
        passes = 2 * statistics + op.operands + op.vectors
        products = (statistics + 2 + int(op.weight)) * EXTRA_PHASE * FIDELITIES.index(self.compute.fidelity)
        if self.layout.sharded:
            (height, width), subblock, moving = self.block, self.subblock_w, 0.0
        else:
            height, width, subblock = ceil_div(op.ht, hw.cores), op.wt, 4
            moving = op.move_us(self.layout, self.written, op.operands, min(op.ht, hw.cores)) - hw.op_gap_us
        a_pass = PASS * (FP32_SLOWDOWN if self.compute.fp32_acc else 1) + SUBBLOCK / subblock
        saving = LEGACY_SAVING * [self.legacy_reduction, self.legacy_rsqrt].count(True)
        cycles = height * (width * (passes * a_pass + products) + ROW) * (1 - saving)
        if (across := ceil_div(op.wt, width)) > 1:  # the cores that share a row
            cycles += statistics * (EXCHANGE + PEER * across * ceil_div(height, across))
        return hw.op_gap_us + max(cycles / hw.clock_mhz, moving)

    def numerics(self) -> Hashable:
        """A row's parts are summed core by core."""
        layout, split = self.layout, None
        if layout.sharded:
            two_stages = layout.kind == "width" and 1 not in (layout.rectangle or ())
            split = self.block[1], (layout.rectangle, layout.column_major) if two_stages else None
        return split, self.compute.fidelity, self.compute.fp32_acc, self.legacy_reduction, self.legacy_rsqrt

    def emulate(self, inputs: Config) -> list[torch.Tensor]:
        """The sum if it is kept, and the result."""
        op, fidelity, held = self.op, self.compute.fidelity, self.compute.held
        part = self.block[1] * TILE if self.layout.sharded else op.width

        def times(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
            return held(multiplied(b, a, fidelity, torch.mul))

        def mean(values: torch.Tensor) -> torch.Tensor:
            if self.legacy_reduction:  # it does not reduce in fp32
                values = stored(values, "bfloat16")
            sums = [held(piece.sum(-1, keepdim=True) / op.width) for piece in values.split(part, -1)]
            return held(torch.stack(sums).sum(0))

        x = inputs.x
        if op.residual:
            x = stored(x + inputs.y, op.in_dtype) if op.keep_sum else held(x + inputs.y)
        centred = held(x - mean(x)) if op.op == "layer_norm" else x
        scale = (mean(times(centred, centred)) + op.eps).rsqrt()
        if self.legacy_rsqrt:
            scale = scale * (1 - LEGACY_RSQRT_ERROR[self.compute.fp32_acc])
        result = times(centred, held(scale))
        if op.weight:
            result = times(result, inputs.weight.flatten()[: op.width])
        if op.bias:
            result = result + inputs.bias.flatten()[: op.width]
        result = stored(result, op.in_dtype)
        return [x, result] if op.adds_first else [result]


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


def as_held(op: Norm, subblock_w: int = 0) -> Plan:
    """The norm on the model's own layout, by default with the widest sub-block."""
    if not op.source.sharded:
        return Plan("interleaved", op, op.compute, op.source)
    widest = subblock_sides(op.source.shard_tiles(op.ht, op.wt)[1], op.compute.fp32_acc)[0]
    return Plan("sharded", op, op.compute, op.source, subblock_w or widest)


def _in_dram(source: Memory, reads: int, target: Memory) -> int:
    """How many of the tensors that are read, and of the one that is written, lie in DRAM."""
    return [*[source.kind] * reads, target.kind].count("dram")
