"""A config joined to its problem: where the norm reads and writes, its L1, and its ttnn calls."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from autotune.hardware import TILE, TILE_BYTES, ceil_div
from autotune.lazy import ttnn
from autotune.ops.compute import Compute
from autotune.ops.layernorm.problem import Norm, norm_of
from autotune.ops.running import bound
from autotune.ops.subblocks import registers
from autotune.recipe import Data, call
from autotune.space.call import COMPUTE, GRID
from autotune.space.memory import L1, Memory
from autotune.space.params import Config, largest_divisor
from autotune.space.rewrite import RESULT, Rewrite

CLASSES = {
    "sharded": "LayerNormShardedMultiCoreProgramConfig",
    "interleaved": "LayerNormDefaultProgramConfig",
}
LEGACY = ("legacy_reduction", "legacy_rsqrt")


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


def shards(sharding: str, column_major: bool, grid_x: int, grid_y: int, block_h: int, block_w: int) -> Memory:
    return Memory(sharding, (grid_x, grid_y), grid_x * grid_y, (block_h * TILE, block_w * TILE), column_major)


def plan_of(variant: str, c: Config) -> Plan:
    op = norm_of(c.problem)
    compute = op.compute.chosen(vars(c))
    if variant == "default":
        return Plan(variant, op, compute, op.source)
    if variant == "interleaved":
        layout = L1 if op.source.sharded else op.source
        return Plan(variant, op, compute, layout, 1, c.legacy_reduction, c.legacy_rsqrt)
    layout = shards(c.sharding, c.column_major, c.grid_x, c.grid_y, c.block_h, c.block_w)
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
    held = op.held_bytes if op.inplace else op.held_bytes + op.l1_bytes(plan.written)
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
        moves = dict.fromkeys(["input", "residual"][: op.operands], str(plan.layout))
        if plan.written != op.target:
            moves[RESULT] = str(op.target)
    overwrites = not op.inplace or plan.variant != "default"
    notes = [] if overwrites else ["use the result, since the input is no longer overwritten"]
    return Rewrite(moves=moves, notes=notes, other_precision=plan.compute != op.compute)


def program(plan: Plan, device: Any, inputs: Config) -> Callable[[], list[Any]]:
    """The ops from the inputs, as the model holds them, to the sum if it is kept and the result."""
    op = plan.op
    source, layout, target = (place.build(device, op.shape) for place in (op.source, plan.layout, op.target))
    call = op.call.patched(keywords(plan))
    # A recorded call that reads the model's shards also puts its result where the model wants it.
    moves_result = plan.written != op.target and not (op.recorded and plan.layout == op.source)
    affine = {name: getattr(inputs, name) for name in ("weight", "bias") if name in call.tensors}
    norm = bound(call)

    def run() -> list[Any]:
        kept = [ttnn.add(inputs.x, inputs.y, memory_config=source)] if op.adds_first else []
        x, y = kept[0] if kept else inputs.x, inputs.y if op.fuses_residual else None
        if plan.layout != op.source:
            x, y = (item if item is None else ttnn.to_memory_config(item, layout) for item in (x, y))
        result = norm(x, residual_input_tensor=y, **affine)
        del x, y  # frees any resharded copies
        return [*kept, ttnn.to_memory_config(result, target) if moves_result else result]

    return run
