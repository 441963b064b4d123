"""A config joined to its problem: how the work is shared, what it takes from L1, and its ttnn objects."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from autotune.hardware import TILE, TILE_BYTES, ceil_div, tiles
from autotune.lazy import ttnn
from autotune.ops.attention.calls import CLASS, CORES_A_HEAD, DECODE
from autotune.ops.attention.problem import Attention, attention_of
from autotune.ops.compute import Compute
from autotune.ops.running import bound
from autotune.recipe import Data, call
from autotune.space.call import COMPUTE, DRAM, GRID, Call
from autotune.space.params import Config
from autotune.space.rewrite import Rewrite

BFLOAT16 = TILE_BYTES["bfloat16"]


@dataclass(frozen=True)
class Plan:
    """The defaults are what ttnn takes when it is given no program config."""

    variant: str
    op: Attention
    compute: Compute
    grid_x: int
    grid_y: int
    q_chunk_size: int = TILE
    k_chunk_size: int = TILE
    exp_approx_mode: bool = True

    @property
    def cores(self) -> int:
        return self.grid_x * self.grid_y

    @property
    def k_chunks(self) -> int:
        return ceil_div(self.op.k_len, self.k_chunk_size)

    @property
    def cores_a_head(self) -> int:
        """How many cores share one head's keys in decode."""
        return max(1, min(self.cores // (self.op.batch * self.op.kv_heads), CORES_A_HEAD))


def plan_of(variant: str, config: Config) -> Plan:
    op, given = attention_of(config.problem), vars(config)
    chunks = {
        name: given[name] for name in ("q_chunk_size", "k_chunk_size", "exp_approx_mode") if name in given
    }
    compute = op.compute.chosen(vars(config))
    return Plan(
        variant, op, compute, given.get("grid_x", op.hw.grid_x), given.get("grid_y", op.hw.grid_y), **chunks
    )


def share(op: Attention, q_chunk_size: int, cores: int) -> int:
    """The most chunks of queries that a core gets. Causal ones go in pairs, a short with a long."""
    chunks = ceil_div(op.q_len, q_chunk_size)
    unit = 2 if op.causal and chunks % 2 == 0 else 1
    return unit * ceil_div(op.batch * op.heads * chunks // unit, cores)


def buffer_bytes(plan: Plan) -> int:
    """ttnn's circular buffers; for decode, the largest of them."""
    op, fp32 = plan.op, plan.compute.fp32_acc
    height, width = plan.q_chunk_size // TILE, plan.k_chunk_size // TILE
    keys = 2 * width * op.dt * (TILE_BYTES[op.k_dtype] + TILE_BYTES[op.v_dtype])
    if plan.variant == "decode":
        return keys + tiles(op.heads) * width * BFLOAT16
    queries = height * op.dt * TILE_BYTES[op.q_dtype] * min(2, share(op, plan.q_chunk_size, plan.cores))
    mask = 0
    if op.mask != "none":
        mask = 2 * height * width * TILE_BYTES[op.mask_dtype]
    elif fp32 and not op.causal and op.k_len % plan.k_chunk_size:
        mask = 2 * height * width * TILE_BYTES["bfloat4_b"]
    sums = (height * width + 2 * height) * TILE_BYTES[plan.compute.sum_dtype]
    results = height * op.dt * TILE_BYTES[op.q_dtype] if fp32 else 0
    return queries + keys + mask + sums + results + (2 * height * op.dt + 3 * height + 2) * BFLOAT16


def fits(plan: Plan) -> bool:
    return plan.op.held_bytes + buffer_bytes(plan) <= plan.op.hw.l1_bytes


def recipe(plan: Plan) -> Data:
    config = call(
        CLASS,
        **{GRID: call("CoreCoord", plan.grid_x, plan.grid_y)},
        q_chunk_size=plan.q_chunk_size,
        k_chunk_size=plan.k_chunk_size,
        exp_approx_mode=plan.exp_approx_mode,
    )
    data: Data = {"attention": None if plan.variant == "default" else config, "compute": plan.compute.recipe}
    if plan.variant == "decode":
        data.update(op=f"ttnn.{DECODE}", cur_pos=[plan.op.k_len - 1] * plan.op.batch)
    return data


def keywords(plan: Plan) -> Data:
    """Those to set in the model's call."""
    parts = recipe(plan)
    return {"program_config": parts["attention"], COMPUTE: parts["compute"]}


def edits(plan: Plan) -> Rewrite:
    """The config's rewrite, but for its keywords."""
    op, other_precision = plan.op, plan.compute != plan.op.compute
    if plan.variant != "decode":
        return Rewrite(other_precision=other_precision)
    rows = f"[1, {op.batch}, {op.heads}, {op.head_dim}]"
    notes = [f"turn the query into {rows} in DRAM (not timed)"]
    if "l1" in (op.k_memory, op.v_memory):
        notes.append("move K and V to DRAM (not timed)")
    notes.append(
        f"turn the result from {rows} in DRAM into {list(op.q_shape)} in {op.out_memory} (not timed)"
    )
    return Rewrite(function=DECODE.rpartition(".")[2], notes=notes, other_precision=other_precision)


def prefill(plan: Plan, device: Any) -> Callable[..., Any]:
    """The op, as a function of q, k, v and `attn_mask`."""
    attend = bound(plan.op.call.patched(keywords(plan)))
    return lambda q, k, v, attn_mask=None: attend(q, k, v, attn_mask=attn_mask)


def decode(plan: Plan, device: Any, host: Config) -> Callable[[], Any]:
    """The heads become the query's rows. Padding them to 32 logical heads would give wrong results."""
    op = plan.op
    q, k, v = (
        ttnn.from_torch(tensor, dtype=getattr(ttnn, dtype), layout=ttnn.TILE_LAYOUT, device=device)
        for tensor, dtype in ((host.q[None, :, :, 0], op.q_dtype), (host.k, op.k_dtype), (host.v, op.v_dtype))
    )
    call = Call(DECODE, {}, {"is_causal": True, "scale": op.scale, "memory_config": DRAM})
    attend = bound(call.patched({**keywords(plan), "cur_pos": recipe(plan)["cur_pos"]}))
    return lambda: attend(q, k, v)
